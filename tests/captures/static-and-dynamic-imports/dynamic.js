localStorage.b = 1;
