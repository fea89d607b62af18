const { configs } = require("@eslint/js");
const html = require("eslint-plugin-html");

module.exports = [
  configs.recommended,
  // The type checker finds undefined names in source, and it knows each file's globals.
  { rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error", "no-var": "error", "no-unused-vars": ["error", { argsIgnorePattern: "^_" }] } },
  // A string inside a script element must escape the slash of `</script>`.
  { files: ["tests/**/*.html"], plugins: { html }, rules: { "no-useless-escape": "off" } },
  // A test page's scripts share its globals, and do things for the sake of their edges.
  { files: ["tests/**/*.{js,html}"], rules: { "no-unused-vars": "off", "no-var": "off", "no-empty": ["error", { allowEmptyCatch: true }] } },
];
