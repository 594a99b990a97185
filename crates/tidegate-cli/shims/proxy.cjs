// Sends a Node bot's TLS connections to known venues through Tidegate's proxy, whatever its HTTP client.
//
// Node loads this file at start-up, because NODE_OPTIONS names it. It holds no rules, and needs Node 18.
"use strict";

const childProcess = require("child_process");
const fs = require("fs");
const net = require("net");
const path = require("path");
const { Duplex } = require("stream");
const tls = require("tls");

const { TIDEGATE_PROXY_URL: PROXY_URL, TIDEGATE_PROXY_FOLDER: FOLDER, TIDEGATE_REPLACED: REPLACED } = process.env;
const PROXY_VARIABLES = ["HTTPS_PROXY", "https_proxy"];
// With one of these options, a client would reject the proxy's certificate, or show its own to the wrong server.
const PIN_OPTIONS = ["ca", "cert", "pfx", "secureContext"];
// With one of these, a client chooses its own route to the venue.
const ROUTE_OPTIONS = ["localAddress", "localPort", "lookup", "path", "onread"];

class TidegateProxy {
  constructor() {
    const url = new URL(PROXY_URL);
    const settings = JSON.parse(fs.readFileSync(path.join(FOLDER, "proxy.json"), "utf8"));
    this.url = url;
    this.host = url.hostname.replace(/^\[|\]$/g, "");
    this.port = Number(url.port || 80);
    this.origins = new Set(settings.origins);
    this.hosts = new Set(settings.origins.map((origin) => new URL(origin).hostname));
    this.reviveCommand = settings.revive;
    this.reported = new Set();
    // Node reads this variable only at start-up, and a launcher may have changed it.
    const bundle = process.env.NODE_EXTRA_CA_CERTS;
    const authority = fs.readFileSync(path.join(FOLDER, "authority.pem"), "utf8").trim();
    this.isTrusted = Boolean(bundle) && fs.existsSync(bundle) && fs.readFileSync(bundle, "utf8").includes(authority);
  }

  connectRequest(target) {
    const bot = encodeURIComponent(process.env.TIDEGATE_BOT ?? "") || decodeURIComponent(this.url.username);
    const login = Buffer.from(`${bot}:${this.url.password}.direct`).toString("base64");
    return `CONNECT ${target} HTTP/1.1\r\nHost: ${target}\r\nProxy-Authorization: Basic ${login}\r\n\r\n`;
  }

  /** Has the user warned, once, that calls to `host` go past Tidegate. */
  reportDirect(host) {
    if (this.reported.has(host)) return;
    this.reported.add(host);
    if (!this.mark("direct", host)) console.error(`Tidegate: the bot connects to ${host} past Tidegate, UNPROTECTED.`);
  }

  /** Leaves a note for the companion of `tidegate run`. A shared gateway takes none. */
  mark(kind, host) {
    if (!REPLACED) return false;
    try {
      fs.writeFileSync(path.join(FOLDER, kind, host), "");
      return true;
    } catch {
      return false;
    }
  }

  /** Starts the proxy again if it has been killed. Never rejects, and callers that come meanwhile share the wait. */
  reviveIfGone() {
    this.reviving ??= new Promise((resolve) => {
      const probe = plainConnect.call(new net.Socket(), this.port, this.host);
      probe.on("connect", () => resolve(probe.destroy()));
      probe.on("error", (error) => {
        if (error.code !== "ECONNREFUSED") return resolve();
        const [program, ...args] = this.reviveCommand;
        const options = { stdio: ["ignore", "ignore", "inherit"], timeout: 10_000 };
        childProcess.spawn(program, args, options).on("exit", resolve).on("error", resolve);
      });
    }).finally(() => (this.reviving = undefined));
    return this.reviving;
  }
}

/** A stream to a venue through the proxy. `tls.connect` must return at once, so writes wait for the proxy's answer. */
class Tunnel extends Duplex {
  constructor(proxy, target) {
    super();
    this.tcp = net.connect({ host: proxy.host, port: proxy.port, noDelay: true, allowHalfOpen: true });
    this.tcp.write(proxy.connectRequest(target));
    this.answer = "";
    this.isOpen = false;
    this.tcp.on("data", (data) => (this.isOpen ? this.push(data) || this.tcp.pause() : this.readAnswer(data)));
    this.tcp.on("end", () => this.push(null));
    this.tcp.on("error", (error) => this.destroy(error));
  }

  // In TLS the client speaks first, so nothing follows the answer.
  readAnswer(data) {
    this.answer += data.toString("latin1");
    if (!this.answer.includes("\r\n\r\n")) return;
    if (!/^HTTP\/1\.[01] 200/.test(this.answer)) {
      const error = new Error(`Tidegate's proxy answered ${this.answer.split("\r\n")[0]}`);
      return this.destroy(Object.assign(error, { code: "ECONNREFUSED" }));
    }
    this.isOpen = true;
    this.emit("open");
  }

  _read() {
    this.tcp.resume();
  }

  _write(data, _encoding, done) {
    if (this.isOpen) this.tcp.write(data, done);
    else this.once("open", () => this.tcp.write(data, done));
  }

  _final(done) {
    this.tcp.end(done);
  }

  _destroy(error, done) {
    this.tcp.destroy();
    done(error);
  }
}

const plainConnect = net.Socket.prototype.connect;
const plainTlsConnect = tls.connect;

/** The options in any of the argument lists that `connect` takes. */
function optionsOf(args) {
  const positional = typeof args[0] === "object" ? {} : { port: args[0] };
  if (typeof args[1] === "string") positional.host = args[1];
  return Object.assign(positional, ...args.filter((arg) => typeof arg === "object"));
}

function connectThroughProxy(proxy, options, onSecure) {
  const tunnel = new Tunnel(proxy, `${options.host}:${options.port}`);
  let socket;
  try {
    socket = plainTlsConnect({ ...options, socket: tunnel }, onSecure);
  } catch (error) {
    tunnel.destroy();
    throw error;
  }
  // Node does none of the following for a TLS socket that runs over a stream.
  for (const method of ["ref", "unref", "setKeepAlive"]) {
    socket[method] = (...args) => (tunnel.tcp[method](...args), socket);
  }
  for (const property of ["localAddress", "localPort", "remoteAddress", "remoteFamily", "remotePort"]) {
    Object.defineProperty(socket, property, { configurable: true, get: () => tunnel.tcp[property] });
  }
  if (options.timeout) socket.setTimeout(options.timeout);
  tunnel.once("open", () => socket.emit("connect"));
  socket.once("close", () => tunnel.destroy());
  return socket;
}

function patchTls(proxy) {
  tls.connect = function connect(...args) {
    const options = optionsOf(args);
    const host = String(options.servername || options.host).toLowerCase();
    if (!proxy.hosts.has(host)) return plainTlsConnect(...args);

    const checksIdentity = (options.checkServerIdentity ?? tls.checkServerIdentity) !== tls.checkServerIdentity;
    const isPinned = !proxy.isTrusted || checksIdentity || PIN_OPTIONS.some((name) => options[name]);
    const hasOwnRoute = options.socket || options.family === 6 || ROUTE_OPTIONS.some((name) => options[name]);
    if (options.socket?.remotePort === proxy.port) {
      if (isPinned) proxy.mark("tunnel", host);
    } else if (isPinned || hasOwnRoute || !proxy.origins.has(`https://${options.host}:${options.port}`)) {
      proxy.reportDirect(host);
    } else {
      return connectThroughProxy(proxy, options, args.find((arg) => typeof arg === "function"));
    }
    return plainTlsConnect(...args);
  };
}

function patchNet(proxy) {
  net.Socket.prototype.connect = function connect(...args) {
    // `net.connect` passes its arguments on as one array.
    const list = Array.isArray(args[0]) ? args[0] : args;
    const options = optionsOf(list);
    if (proxy.origins.has(`http://${options.host}:${options.port}`)) proxy.reportDirect(options.host);
    const isToProxy = options.host === proxy.host && Number(options.port) === proxy.port;
    if (isToProxy && proxy.reviveCommand && typeof list[0] === "object") {
      // A name look-up is the one step of connecting that may wait for something else.
      const lookup = (_name, _hints, done) => {
        proxy.reviveIfGone().then(() => done(null, proxy.host, net.isIP(proxy.host)));
      };
      list[0] = { ...options, host: "localhost", autoSelectFamily: false, lookup };
    }
    return plainConnect.apply(this, args);
  };
}

/**
 * Hides the proxy variables from this process, though not from its children, unless the user had set a proxy too.
 *
 * When axios sees them it drops the bot's own agent, and with it the bot's proxy, source address and kept connections.
 */
function hideVariables() {
  const originals = JSON.parse(REPLACED || "{}");
  const usersValue = (name) => (process.env[name] === PROXY_URL ? originals[name] : process.env[name]);
  const ours = PROXY_VARIABLES.filter((name) => process.env[name] === PROXY_URL);
  if (!ours.length || ours.some(usersValue) || ["ALL_PROXY", "all_proxy"].some(usersValue)) return;
  for (const name of ours) delete process.env[name];

  const lacksThem = (env) => env.TIDEGATE_PROXY_URL === PROXY_URL && !PROXY_VARIABLES.some((name) => name in env);
  const spawn = childProcess.ChildProcess.prototype.spawn;
  childProcess.ChildProcess.prototype.spawn = function (options) {
    const env = Object.fromEntries((options?.envPairs ?? []).map((pair) => pair.split(/=(.*)/s, 2)));
    if (lacksThem(env)) options.envPairs.push(...ours.map((name) => `${name}=${PROXY_URL}`));
    return spawn.call(this, options);
  };
  for (const name of ["spawnSync", "execSync", "execFileSync"]) {
    const run = childProcess[name];
    childProcess[name] = function (command, ...rest) {
      const at = rest.findIndex((arg) => arg && typeof arg === "object" && !Array.isArray(arg));
      const env = rest[at]?.env ?? process.env;
      if (!lacksThem(env)) return run(command, ...rest);
      const options = { ...rest[at], env: { ...env, ...Object.fromEntries(ours.map((name) => [name, PROXY_URL])) } };
      return run(command, ...rest.filter((arg, index) => arg != null && index !== at), options);
    };
  }
}

/** A process manager may restart a bot with the variables of a run whose proxy has ended. */
function leaveEndedRun() {
  const own = { TIDEGATE_PROXY_URL: null, TIDEGATE_PROXY_FOLDER: null, TIDEGATE_REPLACED: null };
  for (const [name, original] of Object.entries({ ...JSON.parse(REPLACED), ...own })) {
    if (original === null) delete process.env[name];
    else process.env[name] = original;
  }
  // Node has already failed to read the run's bundle, which had the user's own authorities too.
  if (process.env.NODE_EXTRA_CA_CERTS) {
    const ca = [...tls.rootCertificates, fs.readFileSync(process.env.NODE_EXTRA_CA_CERTS, "utf8")];
    tls.connect = (...args) => plainTlsConnect({ ca, ...optionsOf(args) }, args.find((arg) => typeof arg === "function"));
  }
  console.error("The `tidegate run` that started this bot has ended. Its calls are UNPROTECTED.");
}

if (PROXY_URL) {
  try {
    if (REPLACED && !fs.existsSync(FOLDER)) {
      leaveEndedRun();
    } else {
      const proxy = new TidegateProxy();
      patchTls(proxy);
      patchNet(proxy);
      hideVariables();
    }
  } catch (error) {
    console.error(`Tidegate may not protect this program: ${error.message}`);
  }
}
