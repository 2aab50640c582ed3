import YAML from "yaml";
const value = YAML.parse("base: &b {a: 1}\ncopy: *b\nlist: [x, 2]");
return [value.copy, YAML.stringify(value.list)];
