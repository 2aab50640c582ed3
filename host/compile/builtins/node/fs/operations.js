// The operations of `node:fs` on the folders of a `dirs` grant. Each reads or writes a whole file, synchronously.

import { Buffer } from "node:buffer";
import { fallible, hostFiles, progress, toText } from "tenon:prelude";

const NO_BYTES = new Uint8Array();
const QUERIES = ["read", "stat", "list"];
/** Node's code and words for each kind of failure. */
const ERRORS = {
  already_exists: ["EEXIST", "file already exists"],
  crosses_devices: ["EXDEV", "cross-device link not permitted"],
  invalid: ["EINVAL", "invalid argument"],
  io: ["EIO", "i/o error"],
  is_folder: ["EISDIR", "illegal operation on a directory"],
  name_too_long: ["ENAMETOOLONG", "name too long"],
  no_space: ["ENOSPC", "no space left on device"],
  not_empty: ["ENOTEMPTY", "directory not empty"],
  not_folder: ["ENOTDIR", "not a directory"],
  not_found: ["ENOENT", "no such file or directory"],
  not_permitted: ["EACCES", "permission denied"],
};

export const constants = { F_OK: 0, X_OK: 1, W_OK: 2, R_OK: 4, COPYFILE_EXCL: 1 };

function pathOf(path) {
  if (path instanceof URL && path.protocol === "file:") return decodeURIComponent(path.pathname);
  if (typeof path === "string" || Buffer.isBuffer(path)) return toText(path);
  throw new TypeError("a path must be a string, a Buffer or a file: URL, since a guest has no file descriptors");
}

function failure(kind, syscall, path) {
  const [code, words] = ERRORS[kind];
  return Object.assign(new Error(`${code}: ${words}, ${syscall} '${path}'`), { code, syscall, path });
}

function perform(action, given, argument = NO_BYTES) {
  const path = pathOf(given);
  if (!QUERIES.includes(action)) progress.effects++;
  try {
    return fallible(() => hostFiles.fs(action, path, argument));
  } catch (error) {
    if (Object.hasOwn(ERRORS, error.kind)) throw failure(error.kind, action, path);
    // A denial keeps its kind and its remedy.
    throw error.kind === "denied" ? Object.assign(error, { code: "EACCES", path }) : error;
  }
}

const bufferOf = (bytes) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
const query = (action, path) => JSON.parse(bufferOf(perform(action, path)).toString());
const optionsOf = (options) => (typeof options === "string" ? { encoding: options } : (options ?? {}));
const join = (folder, name) => `${pathOf(folder).replace(/\/$/, "")}/${name}`;

class Kind {
  #kind;

  constructor(kind) {
    this.#kind = kind;
  }

  isFile() {
    return this.#kind === "file";
  }

  isDirectory() {
    return this.#kind === "folder";
  }

  isSymbolicLink() {
    return this.#kind === "link";
  }
}

export class Stats extends Kind {
  constructor({ kind, size, modified }) {
    super(kind);
    Object.assign(this, { size, mtimeMs: modified, mtime: new Date(modified) });
  }
}

export class Dirent extends Kind {
  constructor(parentPath, name, kind) {
    super(kind);
    Object.assign(this, { name, parentPath });
  }
}

function readFile(path, options) {
  const [content, { encoding }] = [bufferOf(perform("read", path)), optionsOf(options)];
  return encoding ? content.toString(encoding) : content;
}

function writeFile(path, data, options) {
  const { encoding, flag = "w" } = optionsOf(options);
  if (typeof data !== "string" && !ArrayBuffer.isView(data)) {
    throw new TypeError("the data must be a string, a Buffer or a typed array; for a File, write await file.bytes()");
  }
  const view = typeof data === "string" ? Buffer.from(data, encoding ?? "utf8") : data;
  const bytes = new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
  if (!/^[wa]x?\+?$/.test(flag)) throw new TypeError(`the flag "${flag}" is not supported; use "w", "wx", "a" or "ax"`);
  if (flag.includes("x")) perform("create", path);
  perform(flag.startsWith("a") ? "append" : "write", path, bytes);
}

function appendFile(path, data, options) {
  writeFile(path, data, { flag: "a", ...optionsOf(options) });
}

function copyFile(source, target, mode = 0) {
  writeFile(target, readFile(source), { flag: mode & constants.COPYFILE_EXCL ? "wx" : "w" });
}

function stat(path, options) {
  try {
    return new Stats(query("stat", path));
  } catch (error) {
    if (options?.throwIfNoEntry !== false || !["ENOENT", "ENOTDIR"].includes(error.code)) throw error;
    return undefined;
  }
}

/** Checks only that the path exists, whatever the mode. */
function access(path) {
  stat(path);
}

export function exists(path) {
  return stat(path, { throwIfNoEntry: false }) !== undefined;
}

function readdir(path, options) {
  const { recursive, withFileTypes } = optionsOf(options);
  const found = [];
  const folders = [[pathOf(path), ""]];
  for (const [folder, prefix] of folders) {
    for (const [name, kind] of query("list", folder)) {
      found.push(withFileTypes ? new Dirent(folder, name, kind) : prefix + name);
      if (recursive && kind === "folder") folders.push([join(folder, name), `${prefix}${name}/`]);
    }
  }
  return found;
}

/** With `recursive`, this returns the first folder that it made. */
function mkdir(given, options) {
  if (!options?.recursive) return void perform("mkdir", given);
  const path = pathOf(given).replace(/(?<=.)\/+$/, "");
  if (stat(path, { throwIfNoEntry: false })?.isDirectory()) return undefined;
  const parent = path.slice(0, Math.max(0, path.lastIndexOf("/")));
  const first = parent ? mkdir(parent, options) : undefined;
  try {
    perform("mkdir", path);
  } catch (error) {
    // Another run may have made the folder meanwhile.
    if (error.code !== "EEXIST" || !stat(path).isDirectory()) throw error;
  }
  return first ?? path;
}

function unlink(path) {
  perform("remove", path);
}

function rmdir(path) {
  perform("rmdir", path);
}

function rm(path, options) {
  const found = stat(path, { throwIfNoEntry: !options?.force });
  if (!found) return;
  if (!found.isDirectory()) return unlink(path);
  if (!options?.recursive) throw failure("is_folder", "rm", pathOf(path));
  for (const name of readdir(path)) rm(join(path, name), options);
  rmdir(path);
}

function rename(source, target) {
  perform("rename", source, new TextEncoder().encode(pathOf(target)));
}

/** The operations that have three forms: with `Sync`, with a callback, and with a promise. */
export const byName = {
  access, appendFile, copyFile, lstat: stat, mkdir, readFile, readdir, rename, rm, rmdir, stat, unlink, writeFile,
};
