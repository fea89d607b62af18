document.cookie = "late=1";
