localStorage.late = 1;
