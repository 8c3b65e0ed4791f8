// Type-checks the page's scripts against the daemon's own description of its methods, which is the file that is named.
const { execFileSync } = require("node:child_process");
const { readFileSync, writeFileSync } = require("node:fs");
const path = require("node:path");
const { compile } = require("json-schema-to-typescript");

const { methods, components } = JSON.parse(readFileSync(process.argv[2], "utf8"));
const folder = path.dirname(process.argv[2]);

const object = (properties, required = Object.keys(properties)) => ({ type: "object", properties, required });

function signature({ params, result }) {
  const own = params.filter(({ name }) => name !== "caller");
  const required = own.filter((param) => param.required).map(({ name }) => name);
  return object({ params: object(Object.fromEntries(own.map(({ name, schema }) => [name, schema])), required), result: result.schema });
}

/** The generator copies a type whose reference has a description, and drops the fields that stand beside `oneOf` or `allOf`. */
function simplify(key, value) {
  if (typeof value?.$ref === "string") return { $ref: value.$ref };
  // The schema of a map does not say that every status is counted.
  if (key === "counts" && value.properties) return object(value.properties);
  if (!value?.properties || !(value.oneOf || value.allOf)) return value;
  const { oneOf, allOf, ...own } = value;
  return { allOf: [own, ...(allOf ?? [{ oneOf }])] };
}

(async () => {
  const schema = { ...object(Object.fromEntries(methods.map((method) => [method.name, signature(method)]))), definitions: components.schemas };
  const text = JSON.stringify(schema, simplify).replaceAll("#/components/schemas/", "#/definitions/");
  const types = await compile(JSON.parse(text), "Methods", { additionalProperties: false, format: false, bannerComment: "" });
  writeFileSync(path.join(folder, "api.d.ts"), `declare namespace Api {\n${types}\n}\n`);
  const options = "--allowJs --checkJs --noEmit --strict --skipLibCheck --target es2024 --module preserve --lib es2024,dom,dom.iterable";
  const files = [path.join(folder, "api.d.ts"), path.join(__dirname, "../../client/ui/assets/app.js")];
  execFileSync("node", [require.resolve("typescript/bin/tsc"), ...options.split(" "), ...files], { cwd: folder, stdio: ["ignore", 2, 2] });
})();
