fetch("/echo");
