// usage: node hashes.js pool|loop|calm
const crypto = require("crypto");
const http = require("http");

const serve = (rounds) =>
  http
    .createServer((_, reply) => reply.end(crypto.pbkdf2Sync("word", "salt", rounds, 32, "sha256")))
    .listen(8080);

const modes = {
  pool() {
    for (let i = 0; i < 16; i++) crypto.pbkdf2("word", "salt", 40000, 32, "sha256", () => {});
  },
  loop: () => serve(20000),
  calm: () => serve(1),
};
modes[process.argv[2]]();
