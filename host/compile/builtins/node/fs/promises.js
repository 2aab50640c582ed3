// `node:fs/promises`, for the folders of a `dirs` grant.

import * as operations from "./operations.js";

function promising(operation) {
  return async (...given) => operation(...given);
}

export const { constants } = operations;
export const access = promising(operations.access);
export const appendFile = promising(operations.appendFile);
export const copyFile = promising(operations.copyFile);
export const lstat = promising(operations.stat);
export const mkdir = promising(operations.mkdir);
export const readFile = promising(operations.readFile);
export const readdir = promising(operations.readdir);
export const rename = promising(operations.rename);
export const rm = promising(operations.rm);
export const rmdir = promising(operations.rmdir);
export const stat = promising(operations.stat);
export const unlink = promising(operations.unlink);
export const writeFile = promising(operations.writeFile);

export default {
  constants,
  access,
  appendFile,
  copyFile,
  lstat,
  mkdir,
  readFile,
  readdir,
  rename,
  rm,
  rmdir,
  stat,
  unlink,
  writeFile,
};
