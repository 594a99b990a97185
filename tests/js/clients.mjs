// A bot on each of many Node clients, none of which knows of Tidegate. It is used as tests/proxy/bots/clients.py is.

import { execFileSync, spawn } from "node:child_process";
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import https from "node:https";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const require = createRequire(import.meta.url);
const [KEY, SECRET] = ["key", "sim-secret"];
const headers = { "X-MBX-APIKEY": KEY, "Content-Type": "application/x-www-form-urlencoded" };
// These are for the clients that have a pin or a proxy in their code.
const { BOT_CA, BOT_PIN, BOT_PROXY } = process.env;

function describe(argument) {
  const [client, host = "api.binance.com"] = argument.split("@");
  const name = `-${client}-`;
  const query = "symbol=ETH%55SDT&side=BUY";
  const order = { type: "MARKET", quantity: "0.01", newClientOrderId: name, recvWindow: 60_000 };
  const body = () => {
    const text = new URLSearchParams({ ...order, timestamp: Date.now() }).toString();
    return `${text}&signature=${createHmac("sha256", SECRET).update(query + text).digest("hex")}`;
  };
  const url = `https://${host}/api/v3/order?${query}`;
  return { client, name, url, body, order: { symbol: "ETHUSDT", side: "BUY", ...order } };
}

function expect(actual, expected) {
  if (actual !== expected) throw new Error(`got ${actual}`);
}

async function post(call, options) {
  const [reply] = await once(https.request(call.url, { method: "POST", headers, ...options }).end(call.body()), "response");
  await once(reply.resume(), "end");
  expect(reply.statusCode, 200);
}

const axios = (call, options) => require("axios").post(call.url, call.body(), { headers, ...options });
const curl = (call) => ["-fsS", "-o/dev/null", `-HX-MBX-APIKEY: ${KEY}`, "-d", call.body(), call.url];

const clients = {
  async node_fetch(call) {
    const reply = await fetch(call.url, { method: "POST", headers, body: call.body() });
    await reply.text();
    expect(reply.status, 200);
  },
  node_https: (call) => post(call, { agent: new https.Agent({ keepAlive: true }) }),
  node_axios: (call) => axios(call),
  async node_ccxt(call) {
    const { default: Binance } = await import("./node_modules/ccxt/js/src/binance.js");
    await new Binance({ apiKey: KEY, secret: SECRET }).privatePostOrder(call.order);
  },
  node_binance(call) {
    const { MainClient } = require("binance");
    const client = new MainClient({ api_key: KEY, api_secret: SECRET, recvWindow: 60_000 });
    // The package warns of an id without its own prefix.
    return client.submitNewOrder({ ...call.order, newClientOrderId: `x-U5D79M5B${call.name}` });
  },
  async node_bybit(call) {
    const { RestClientV5 } = require("bybit-api");
    const order = { category: "linear", symbol: "ETHUSDT", side: "Buy", orderType: "Market", qty: "0.01" };
    const client = new RestClientV5({ key: KEY, secret: SECRET, recv_window: 60_000 });
    expect((await client.submitOrder({ ...order, orderLinkId: call.name })).retCode, 0);
  },
  async node_ws(call) {
    const stream = new (require("ws"))(`wss://stream.binance.com:9443/ws/ethusdt@trade?id=${call.name}`);
    await once(stream, "message");
    stream.close();
  },

  // Programs that a Node launcher starts.
  node_child: async (call) => expect((await once(spawn("curl", curl(call)), "exit"))[0], 0),
  node_child_sync: (call) => execFileSync("curl", curl(call), { stdio: "pipe" }),

  // Clients with a pin.
  node_pinned: (call) => axios(call, { httpsAgent: new https.Agent({ ca: readFileSync(BOT_CA) }) }),
  node_fingerprint(call) {
    const matches = (certificate) => certificate.fingerprint256.replaceAll(":", "").toLowerCase() === BOT_PIN;
    const checkServerIdentity = (_, certificate) => (matches(certificate) ? undefined : new Error("wrong pin"));
    return post(call, { agent: new https.Agent({ checkServerIdentity }) });
  },

  // Clients with a route of their own.
  node_source: (call) => axios(call, { httpsAgent: new https.Agent({ localAddress: "127.0.0.4" }) }),
  async node_proxy(call) {
    const { ProxyAgent, request } = require("undici");
    const reply = await request(call.url, { method: "POST", headers, body: call.body(), dispatcher: new ProxyAgent(BOT_PROXY) });
    await reply.body.text();
    expect(reply.statusCode, 200);
  },

  // Calls that end early. The venue must leave them unanswered.
  async node_abort(call) {
    const signal = AbortSignal.timeout(200);
    await fetch(call.url, { signal }).then(() => expect("a reply"), (error) => expect(error.name, "TimeoutError"));
  },
  async node_cancelling(call) {
    for (let delay = 0; delay < 2; delay++) {
      const request = https.get(call.url, { agent: false }).on("error", () => {});
      request.once("socket", (socket) => socket.once(delay ? "secureConnect" : "connect", () => request.destroy()));
      await new Promise((closed) => request.once("close", closed));
    }
  },
  async node_timeout(call) {
    const request = https.get(call.url, { timeout: 200, agent: false });
    await once(request, "timeout");
    expect((await once(request.destroy(), "error"))[0].code, "ECONNRESET");
  },
};

const names = process.argv.length > 2 ? process.argv.slice(2) : createInterface(process.stdin);
for await (const argument of names) {
  const call = describe(argument);
  try {
    await clients[call.client](call);
    console.log(argument, "ok");
  } catch (error) {
    console.log(argument, JSON.stringify(error.cause?.message ?? error.message ?? error));
  }
}
