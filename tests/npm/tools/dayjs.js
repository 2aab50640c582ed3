import dayjs from "dayjs";
import timezone from "dayjs/plugin/timezone.js";
import utc from "dayjs/plugin/utc.js";
dayjs.extend(utc);
dayjs.extend(timezone);
return [dayjs.utc("2026-07-01T12:00:00Z").tz("America/New_York").format(), dayjs.tz("2026-01-05 09:00", "Asia/Kolkata").toISOString()];
