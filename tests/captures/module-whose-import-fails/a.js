import "./missing-1.js";
