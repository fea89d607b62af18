localStorage.far = 1;
