const { configs } = require("@eslint/js");
const globals = require("globals");

module.exports = [
  { ignores: ["target"] },
  configs.recommended,
  { files: ["client/ui/assets/**/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["**/*.{cjs,mjs}"], languageOptions: { globals: globals.node }, rules: { "no-control-regex": "off" } },
];
