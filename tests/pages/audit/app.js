const request = new XMLHttpRequest();
request.open("GET", "/menu");
request.send();
$.get("/basket");
remember("theme", "dark");
track();
