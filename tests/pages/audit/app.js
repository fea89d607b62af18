const request = new XMLHttpRequest();
request.open("GET", "/menu");
request.send();
$.get("/basket");
remember("theme", "dark-d8f3k2l9x7");
track();
