// URLPattern. The host parses patterns and URLs, and the matching is done here.

import { web } from "tenon:prelude";
import { expose, usvString } from "./webidl.js";

const COMPONENTS = ["protocol", "username", "password", "hostname", "port", "pathname", "search", "hash"];
const CASE_MAY_BE_IGNORED = ["pathname", "search", "hash"];

function ask(request) {
  try {
    return JSON.parse(web.urlPattern(JSON.stringify(request)));
  } catch (thrown) {
    throw thrown.payload ? new TypeError(`URLPattern: ${thrown.payload}`) : thrown;
  }
}

/** A string, or an object of components. */
function inputOf(input) {
  if (input !== null && Object(input) !== input) return usvString(input);
  const given = [...COMPONENTS, "baseURL"].filter((name) => input?.[name] !== undefined);
  return Object.fromEntries(given.map((name) => [name, usvString(input[name])]));
}

function compile(name, { patternString, regexpString, groupNameList }, ignoreCase) {
  try {
    const regexp = new RegExp(regexpString, ignoreCase && CASE_MAY_BE_IGNORED.includes(name) ? "ui" : "u");
    return { pattern: patternString, regexp, groups: groupNameList };
  } catch (error) {
    throw new TypeError(`URLPattern: the ${name} has an invalid regular expression: ${error.message}`, { cause: error });
  }
}

export class URLPattern {
  #components = {};
  #hasRegExpGroups;

  static {
    for (const name of COMPONENTS) {
      Object.defineProperty(this.prototype, name, {
        configurable: true,
        get() {
          return this.#components[name].pattern;
        },
      });
    }
  }

  constructor(input = {}, ...rest) {
    const hasBase = rest.length > 1 || (rest[0] !== undefined && typeof rest[0] !== "object");
    const ignoreCase = Boolean(rest[hasBase ? 1 : 0]?.ignoreCase);
    const base = hasBase && rest[0] !== undefined ? usvString(rest[0]) : undefined;
    const parsed = ask({ pattern: inputOf(input), base, ignoreCase });
    for (const name of COMPONENTS) this.#components[name] = compile(name, parsed[name], ignoreCase);
    this.#hasRegExpGroups = parsed.hasRegexpGroups;
  }

  get hasRegExpGroups() {
    return this.#hasRegExpGroups;
  }

  test(input = {}, base = undefined) {
    return this.exec(input, base) !== null;
  }

  exec(input = {}, base = undefined) {
    const inputs = base === undefined ? [inputOf(input)] : [inputOf(input), usvString(base)];
    const values = ask({ input: inputs[0], base: inputs[1] });
    if (!values) return null;
    const result = { inputs };
    for (const [name, { regexp, groups }] of Object.entries(this.#components)) {
      const match = regexp.exec(values[name]);
      if (!match) return null;
      result[name] = { input: values[name], groups: Object.fromEntries(groups.map((group, index) => [group, match[index + 1]])) };
    }
    return result;
  }
}

expose({ URLPattern });
