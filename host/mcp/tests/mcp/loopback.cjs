// Preloaded into server-everything, which would listen on every interface and not say which port.
const { Server } = require("node:net");

const listen = Server.prototype.listen;
Server.prototype.listen = function (port) {
  return listen.call(this, Number(port), "127.0.0.1", () => console.log(this.address().port));
};
