// The Node bots of bench/run.py. They are used as bot.py is, but have no `candles` command.

import { createHmac } from "node:crypto";
import { createRequire } from "node:module";
import { networkInterfaces } from "node:os";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const require = createRequire(new URL("../../tests/js/", import.meta.url));
const [kind, name] = process.argv.slice(2);
const SECRET = "sim-secret";
const COINS = ["BTC", "ETH", "BNB", "SOL", "XRP", "ADA"];
const READS = ["ticker", "book", "candles", "trades", "openOrders"];
const [LOOPS, ROWS, BACKOFF_MS] = [2, 5, 500];
// The method, the path, the `binance` package's function, and the fields besides the symbol.
const CALLS = {
  ticker: ["GET", "ticker/24hr", "get24hrChangeStatistics", {}],
  book: ["GET", "depth", "getOrderBook", { limit: ROWS }],
  candles: ["GET", "klines", "getKlines", { interval: "1m", limit: ROWS }],
  trades: ["GET", "aggTrades", "getAggregateTrades", { limit: ROWS }],
  openOrders: ["GET", "openOrders", "getOpenOrders", {}],
  order: ["POST", "order", "submitNewOrder", { side: "BUY", type: "LIMIT", timeInForce: "GTC", quantity: 0.01, price: 1000 }],
};

const clients = {
  fetch: () => async (call, symbol) => {
    const [method, path, , fields] = CALLS[call];
    let query = new URLSearchParams({ symbol, ...fields }).toString();
    if (call === "openOrders" || call === "order") {
      query += `&timestamp=${Date.now()}`;
      query += `&signature=${createHmac("sha256", SECRET).update(query).digest("hex")}`;
    }
    const headers = { "X-Sim-Bot": name, "X-MBX-APIKEY": name };
    const reply = await fetch(`https://api.binance.com/api/v3/${path}?${query}`, { method, headers });
    const body = await reply.json();
    if (!reply.ok) throw new Error(body.msg);
  },
  "node-binance"() {
    const { MainClient } = require("binance");
    const client = new MainClient({ api_key: name, api_secret: SECRET }, { headers: { "X-Sim-Bot": name } });
    return (call, symbol) => client[CALLS[call][2]]({ symbol, ...CALLS[call][3] });
  },
};

async function flood(send, seconds) {
  const end = performance.now() + seconds * 1000;
  let [turns, failures] = [0, 0];
  async function loop() {
    while (performance.now() < end) {
      const turn = turns++;
      try {
        await send(READS[turn % READS.length], `${COINS[turn % COINS.length]}USDT`);
      } catch {
        failures++;
        await sleep(BACKOFF_MS);
      }
    }
  }
  await Promise.all(Array.from({ length: LOOPS }, loop));
  return failures;
}

async function answer(send, command, seconds) {
  if (command === "flood") return flood(send, Number(seconds));
  const began = performance.now();
  await send({ read: "openOrders", order: "order" }[command], "ETHUSDT");
  return performance.now() - began;
}

if (Object.keys(networkInterfaces()).join() !== "lo") throw new Error("this bot must run in a network that has only loopback");
const send = clients[kind]();
console.log("ready");
for await (const line of createInterface(process.stdin)) console.log(await answer(send, ...line.split(" ")));
