// The lines of JSON that pass to and from guida. A blocking call waits on one socket, and all else comes on another.
"use strict";

const fs = require("node:fs");
const net = require("node:net");
const process = require("node:process");
const { StringDecoder } = require("node:string_decoder");
const { parse, stringify } = require("./json.js");

const CHUNK = 65536;
const { exit } = process;

class Channel {
  #calls;
  #events;
  #unsent = "";
  #buffer = Buffer.allocUnsafe(CHUNK);

  // `onMessages` gets the messages that have arrived together.
  constructor(calls, events, onMessages) {
    this.#calls = calls;
    const decoder = new StringDecoder();
    let unread = "";
    function callback(length, bytes) {
      const lines = decoder.write(bytes.subarray(0, length)).split("\n");
      lines[0] = unread + lines[0];
      unread = lines.pop();
      if (lines.length) onMessages(lines.map(parse));
    }
    // Not as a stream of lines, which costs several times as much for each message.
    const onread = { buffer: Buffer.allocUnsafe(CHUNK), callback };
    this.#events = new net.Socket({ fd: events, onread }).on("close", () => exit(0)).resume();
  }

  // Keeps a message for the next `flush`, which saves waking guida for each.
  queue(message) {
    this.#unsent += `${stringify(message)}\n`;
    if (this.#unsent.length >= CHUNK) this.flush();
  }

  flush() {
    if (!this.#unsent) return;
    const bytes = Buffer.from(this.#unsent);
    this.#unsent = "";
    for (let sent = 0; sent < bytes.length; ) sent += fs.writeSync(this.#calls, bytes, sent);
  }

  // Blocks until guida answers.
  receive() {
    this.flush();
    let length = 0;
    do {
      if (length === this.#buffer.length) this.#buffer = Buffer.concat([this.#buffer], 2 * length);
      const read = fs.readSync(this.#calls, this.#buffer, length, this.#buffer.length - length);
      if (read === 0) exit(0);
      length += read;
    } while (this.#buffer[length - 1] !== 10);
    return parse(this.#buffer.toString("utf8", 0, length));
  }

  // Whether listening to guida keeps Node's loop from running empty.
  keepAlive(is) {
    if (is) this.#events.ref();
    else this.#events.unref();
  }
}

module.exports = { Channel };
