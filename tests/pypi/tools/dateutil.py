from dateutil import parser, rrule, tz
from dateutil.relativedelta import relativedelta

start = parser.parse("31 January 2027, 9am").replace(tzinfo=tz.gettz("Europe/Lisbon"))
last_fridays = rrule.rrule(rrule.MONTHLY, count=3, byweekday=rrule.FR(-1), dtstart=start)
return [start + relativedelta(months=1), last_fridays[-1]]
