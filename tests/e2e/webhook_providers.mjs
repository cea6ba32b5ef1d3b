// Plays a provider of webhooks, and a service that verifies them, with the provider's own library where that is small.
// The argument is JSON. With `headers`, it prints whether they verify; without, it prints the headers of a request.
import { createHmac } from "node:crypto";

const given = JSON.parse(process.argv[2]);
const { secret, body, id } = given;
const now = Math.floor(Date.now() / 1000);
const mac = (hash, text, encoding) => createHmac(hash, secret).update(text).digest(encoding);

const schemes = {
  async standard() {
    const { Webhook } = await import("standardwebhooks");
    return {
      sign: (time) => ({
        "webhook-id": id,
        "webhook-timestamp": String(time),
        "webhook-signature": new Webhook(secret).sign(id, new Date(time * 1000), body),
      }),
      verify: (headers) => new Webhook(secret).verify(body, headers),
    };
  },
  async stripe() {
    const { webhooks } = (await import("stripe")).default;
    return {
      sign: (timestamp) => ({
        "stripe-signature": webhooks.generateTestHeaderString({ payload: body, secret, timestamp }),
      }),
      verify: (headers) => webhooks.constructEvent(body, headers["stripe-signature"], secret),
    };
  },
  async github() {
    const { sign, verify } = await import("@octokit/webhooks-methods");
    return {
      sign: async () => ({ "x-hub-signature-256": await sign(secret, body), "x-github-delivery": id }),
      verify: (headers) => verify(secret, body, headers["x-hub-signature-256"]),
    };
  },
  shopify: () => ({
    sign: () => ({ "x-shopify-hmac-sha256": mac("sha256", body, "base64"), "x-shopify-webhook-id": id }),
    verify: (headers) => headers["x-shopify-hmac-sha256"] === mac("sha256", body, "base64"),
  }),
  slack() {
    const signature = (time) => `v0=${mac("sha256", `v0:${time}:${body}`, "hex")}`;
    return {
      sign: (time) => ({ "x-slack-signature": signature(time), "x-slack-request-timestamp": String(time) }),
      verify: (headers) => headers["x-slack-signature"] === signature(headers["x-slack-request-timestamp"]),
    };
  },
  hmac: () => ({
    sign: () => ({ "x-signature": `HMAC ${mac("sha512", body, "base64")}` }),
    verify: (headers) => headers["x-signature"] === `HMAC ${mac("sha512", body, "base64")}`,
  }),
};

const scheme = await schemes[given.scheme]();
const result = given.headers ? Boolean(await scheme.verify(given.headers)) : await scheme.sign(now - given.age);
console.log(`result: ${JSON.stringify(result)}`);
