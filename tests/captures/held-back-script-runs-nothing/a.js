localStorage.a = 1;
