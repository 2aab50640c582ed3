import { DateTime } from "luxon";
const start = DateTime.fromISO("2026-03-28T12:00", { zone: "Europe/Berlin" }).plus({ days: 1 });
return [start.toISO(), start.setZone("Asia/Tokyo").setLocale("fr").toFormat("cccc d LLLL, HH:mm")];
