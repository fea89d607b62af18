const legend = document.createElement("canvas").getContext("2d");
for (let label = 0; label < 9; label++) legend.fillText(`Label ${label}`, 0, 9);
const canvas = document.createElement("canvas");
canvas.getContext("2d").fillText("Sphinx of black quartz", 2, 15);
canvas.toDataURL();
