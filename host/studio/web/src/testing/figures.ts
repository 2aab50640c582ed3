import { moment } from "../format";

export const scoreText = (score: number | null | undefined): string => score?.toFixed(3) ?? "–";
export const signed = (number: number): string => `${number < 0 ? "−" : "+"}${Math.abs(number).toFixed(3)}`;

export function dollars(amount: number | null): string {
  if (amount === null) return "unknown";
  return Math.abs(amount).toLocaleString("en", { style: "currency", currency: "USD", maximumFractionDigits: 4 });
}

/** An evaluation's id is the time in UTC at which it began. */
export function timeOf(id: string): string {
  const time = Date.parse(id.replace(/^(\d{4})(\d\d)(\d\d)-(\d\d)(\d\d)(\d\d)-(\d{3})$/, "$1-$2-$3T$4:$5:$6.$7Z"));
  return Number.isNaN(time) ? id : moment(time);
}

/** `reference` is `ID:VARIANT`. */
export function labelOfResult(reference: string): string {
  const [id = "", variant] = reference.split(":");
  return `${variant} · ${timeOf(id)}`;
}
