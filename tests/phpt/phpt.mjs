// Reads PHP's .phpt format, and compares output as PHP's run-tests.php does. All text has one character for each byte.

import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join, normalize } from "node:path";

const WILDCARDS = {
  e: "/", s: "[^\\r\\n]+", S: "[^\\r\\n]*", a: ".+", A: ".*", w: "\\s*", i: "[+-]?\\d+", d: "\\d+", x: "[0-9a-fA-F]+",
  f: "[+-]?(?:\\d+|(?=\\.\\d))(?:\\.\\d+)?(?:[Ee][+-]?\\d+)?", c: ".", 0: "\\x00",
};
const UTF8 = /[\xC2-\xDF][\x80-\xBF]|\xE0[\xA0-\xBF][\x80-\xBF]|[\xE1-\xEC\xEE\xEF][\x80-\xBF]{2}|\xED[\x80-\x9F][\x80-\xBF]|\xF0[\x90-\xBF][\x80-\xBF]{2}|[\xF1-\xF3][\x80-\xBF]{3}|\xF4[\x80-\x8F][\x80-\xBF]{2}|([\x80-\xFF])/g;

const read = (file) => readFileSync(file, "latin1");
const isFile = (file) => existsSync(file) && statSync(file).isFile();
const tidy = (text) => text.replace(/^[ \t\n\r\0\v]+|(?<![ \t\n\r\0\v])[ \t\n\r\0\v]+$/g, "").replaceAll("\r\n", "\n");

/** A test's sections, and the files beside it that its code names. */
export function readTest(root, path) {
  const parts = read(join(root, path)).split(/(?<=^|\n)--([A-Z_]+)--[^\n]*\n?/);
  const sections = {};
  for (let at = 1; at < parts.length; at += 2) {
    const [name, text] = [parts[at], parts[at + 1]];
    if (name.endsWith("_EXTERNAL")) sections[name.replace("_EXTERNAL", "")] = read(join(root, dirname(path), text.trim()));
    else if (name === "FILEEOF") sections.FILE = text.replace(/[\r\n]+$/, "");
    else sections[name] = name === "FILE" ? text.replace(/(?<=\n===DONE===[ \r]*\n).*/s, "") : text;
  }
  const files = {};
  addNamedFiles(root, dirname(path), `${sections.FILE}${sections.SKIPIF}`, files);
  return { path, sections, files };
}

function addNamedFiles(root, folder, code, files) {
  for (const [, name] of code.matchAll(/([\w./-]*\.(?:inc|php|txt|ini|data?|json))['"]/g)) {
    // An autoloader gives only the end of the name.
    const names = name === ".inc" ? readdirSync(join(root, folder)).filter((other) => other.endsWith(name)) : [name];
    for (const path of names.map((other) => normalize(join(folder, other)))) {
      if (path in files || path.startsWith("..") || !isFile(join(root, path))) continue;
      files[path] = { text: read(join(root, path)), isNamed: name !== ".inc" };
      if (name !== ".inc") addNamedFiles(root, dirname(path), files[path].text, files);
    }
  }
}

/** Settings as `php -d` passes them to PHP's parser. */
export function iniOf(text) {
  const pairs = [...text.matchAll(/^([^=\n]+)=(.*)$/gm)].map((match) => match.slice(1).map((part) => part.trim()));
  return pairs.map(([name, value]) => (/^[^A-Za-z0-9"']/.test(value) ? `${name}="${value}"` : `${name}=${value}`)).join("\n");
}

/** Whether the lines of a run's log are the output that a test expects. */
export function isExpected({ sections: { EXPECT, EXPECTF, EXPECTREGEX } }, output) {
  const matches = (expected, actual) => {
    if (EXPECT !== undefined) return expected === actual;
    return new RegExp(`^(?:${EXPECTF === undefined ? expected : patternOf(expected)})$`, "s").test(actual);
  };
  // The log has \xNN for a byte that is not UTF-8, which is also something that a test may print.
  const escape = (text) => text.replace(UTF8, (valid, byte) => (byte ? `\\x${byte.charCodeAt(0).toString(16).toUpperCase()}` : valid));
  const unescape = (text) => text.replace(/\\x([89A-F][0-9A-F])/g, (_, hex) => String.fromCharCode(parseInt(hex, 16)));
  const [expected, actual] = [tidy(EXPECT ?? EXPECTF ?? EXPECTREGEX), tidy(output)];
  return matches(escape(expected), actual) || (actual.includes("\\x") && matches(expected, unescape(actual)));
}

/** The first line of the output that is not as expected, for a person to read. */
export function firstDifference({ sections: { EXPECT, EXPECTF, EXPECTREGEX } }, output) {
  const [expected, actual] = [EXPECT ?? EXPECTF ?? EXPECTREGEX, output].map((text) => tidy(text).split("\n"));
  const differs = (line, at) => line !== actual[at] && !(EXPECTF && !line.includes("%r") && new RegExp(`^${patternOf(line)}$`).test(actual[at]));
  const found = expected.findIndex(differs);
  const at = found < 0 ? expected.length : found;
  const from = (lines) => JSON.stringify(lines.slice(at).join("\n").trimStart().split("\n")[0].slice(0, 200));
  return `line ${at + 1}: expected ${from(expected)}, got ${from(actual)}`;
}

function patternOf(format) {
  const quote = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/%([esSaAwidxfc0])/g, (_, letter) => WILDCARDS[letter]);
  return format.split(/%r(.*?)%r/s).map((part, at) => (at % 2 ? `(?:${part})` : quote(part))).join("");
}
