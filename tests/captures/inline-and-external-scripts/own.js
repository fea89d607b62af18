localStorage.own = 1;
