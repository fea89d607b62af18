function remember(name, value) {
  document.cookie = `${name}=${value}; max-age=999999`;
}
