/**
 * The link that `tenon studio` opens holds a ticket that works once. The page trades it for a token, which
 * is never in an address, and which browsers do not send by themselves as they would a cookie.
 */
import { Signal } from "../signal";
import { storage } from "../storage";

const TICKET = /^#ticket=(\w+)$/;

export const token = new Signal(storage.get("token"));

// Signing in in one tab signs in the others, with whatever they have not saved.
addEventListener("storage", ({ key, newValue }) => {
  if (key === "tenon:token") token.set(newValue ?? undefined);
});

export async function redeemTicket(): Promise<void> {
  const ticket = TICKET.exec(location.hash)?.[1];
  if (ticket === undefined) return;
  history.replaceState(null, "", "/");
  const response = await fetch("/studio/session", { method: "POST", body: ticket }).catch(() => undefined);
  if (!response?.ok) return;
  const granted = await response.text();
  storage.set("token", granted);
  token.set(granted);
}
