// Trades with each recipe that it is given, and prints what happened as JSON.
// Arguments: a URL for the hosts that a recipe leaves alone, and a JSON list of { file, symbol, keys }.
import { pathToFileURL } from "node:url";

import ccxt from "ccxt";

const [elsewhere, jobs] = process.argv.slice(2);

function confined(urls) {
  if (typeof urls === "string") {
    return urls.replace(/^\w+:\/\/(?!127\.0\.0\.1:)[^/]+/, elsewhere);
  }
  return Object.fromEntries(Object.entries(urls).map(([key, value]) => [key, confined(value)]));
}

function prepared(exchange, keys) {
  return Object.assign(exchange, keys, {
    options: { ...exchange.options, ...keys.options },
    urls: { ...exchange.urls, api: confined(exchange.urls.api) },
  });
}

async function errorClasses(exchange, symbol) {
  const classOf = (call) => call.then(() => "no error", (error) => error.constructor.name);
  return {
    "-2021": await classOf(exchange.createOrder(symbol, "market", "sell", 1, undefined, { stopLossPrice: 9000 })),
    "-2019": await classOf(exchange.createOrder(symbol, "market", "buy", 1_000_000)),
  };
}

async function drive({ file, symbol, keys }) {
  const exchange = prepared((await import(pathToFileURL(file))).exchange, keys);
  // ccxt's own queue would take seconds to load the markets, so its use is only counted.
  let paced = 0;
  Object.assign(exchange, { rateLimit: 1, throttle: async () => paced++ });
  const order = await exchange.createOrder(symbol, "limit", "buy", 1, 1000);
  const result = {
    status: (await exchange.cancelOrder(order.id, symbol)).status,
    limiter: exchange.enableRateLimit,
    paced,
  };
  if (exchange.id === "binanceusdm") {
    const swappedOnly = prepared(new ccxt.binanceusdm({ enableRateLimit: false, urls: exchange.urls }), keys);
    swappedOnly.headers = { "Tidegate-Token": process.env.TIDEGATE_TOKEN };
    const table = new ccxt.binanceusdm().exceptions.linear.exact;
    result.table = { "-2021": table["-2021"].name, "-2019": table["-2019"].name };
    result.recipe = await errorClasses(exchange, symbol);
    result.swappedOnly = await errorClasses(swappedOnly, symbol);
    exchange.urls.api.eapiPublic = elsewhere;
    await exchange.eapiPublicGetPing();
  }
  return result;
}

const results = [];
for (const job of JSON.parse(jobs)) {
  results.push(await drive(job));
}
// Idle connections would keep the process alive.
process.stdout.write(JSON.stringify(results), () => process.exit());
