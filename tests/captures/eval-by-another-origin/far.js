eval("/" + "*eval*" + "/ localStorage.a = 1");
