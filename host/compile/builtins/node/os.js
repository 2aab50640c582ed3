// `node:os`. It describes the sandbox, and says nothing about the host.

import process from "node:process";

export default {
  EOL: "\n",
  arch: () => process.arch,
  availableParallelism: () => 1,
  constants: { errno: {}, signals: {} },
  cpus: () => [],
  devNull: "/dev/null",
  endianness: () => "LE",
  freemem: () => 0,
  homedir: () => "/",
  hostname: () => "localhost",
  loadavg: () => [0, 0, 0],
  machine: () => process.arch,
  networkInterfaces: () => ({}),
  platform: () => process.platform,
  release: () => "",
  tmpdir: () => "/tmp",
  totalmem: () => 0,
  type: () => "Linux",
  uptime: process.uptime,
  version: () => "",
};
