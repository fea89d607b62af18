new Image().src = "//pixels.localhost:{port}/p.svg";
