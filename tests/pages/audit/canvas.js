const canvas = document.createElement("canvas");
canvas.getContext("2d").fillText("Sphinx of black quartz", 2, 15);
canvas.toDataURL();
