// `node:fs`, for the folders of a `dirs` grant. It has no file descriptors, streams, links or watchers.

import * as operations from "./fs/operations.js";
import promises from "./fs/promises.js";

/** Makes the form of an operation that takes a callback last. */
function callingBack(operation) {
  return (...given) => {
    const callback = given.pop();
    if (typeof callback !== "function") throw new TypeError("the last argument must be a callback; or use node:fs/promises");
    operation(...given).then((result) => callback(null, result), callback);
  };
}

export { promises };
export const { constants, Dirent, Stats, exists: existsSync } = operations;
export const accessSync = operations.access;
export const appendFileSync = operations.appendFile;
export const copyFileSync = operations.copyFile;
export const lstatSync = operations.stat;
export const mkdirSync = operations.mkdir;
export const readFileSync = operations.readFile;
export const readdirSync = operations.readdir;
export const renameSync = operations.rename;
export const rmSync = operations.rm;
export const rmdirSync = operations.rmdir;
export const statSync = operations.stat;
export const unlinkSync = operations.unlink;
export const writeFileSync = operations.writeFile;
export const access = callingBack(promises.access);
export const appendFile = callingBack(promises.appendFile);
export const copyFile = callingBack(promises.copyFile);
export const lstat = callingBack(promises.lstat);
export const mkdir = callingBack(promises.mkdir);
export const readFile = callingBack(promises.readFile);
export const readdir = callingBack(promises.readdir);
export const rename = callingBack(promises.rename);
export const rm = callingBack(promises.rm);
export const rmdir = callingBack(promises.rmdir);
export const stat = callingBack(promises.stat);
export const unlink = callingBack(promises.unlink);
export const writeFile = callingBack(promises.writeFile);

export default {
  constants, Dirent, Stats, existsSync, promises,
  access, appendFile, copyFile, lstat, mkdir, readFile, readdir,
  rename, rm, rmdir, stat, unlink, writeFile,
  accessSync, appendFileSync, copyFileSync, lstatSync, mkdirSync, readFileSync, readdirSync,
  renameSync, rmSync, rmdirSync, statSync, unlinkSync, writeFileSync,
};
