// An HTTP service. For /fresh, it stops its event loop until a slow helper has ended.
const { execFileSync } = require("child_process");
const http = require("http");

function refreshToken() {
  execFileSync("sleep", ["0.4"]);
}

http
  .createServer((request, reply) => {
    if (request.url === "/fresh") refreshToken();
    reply.end("END\r\n");
  })
  .listen(Number(process.argv[2]), "127.0.0.1");
