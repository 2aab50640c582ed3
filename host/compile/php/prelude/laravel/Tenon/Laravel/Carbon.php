<?php

namespace Tenon\Laravel;

/** Stands in for the common part of Carbon, which is what `now()` gives. Like Carbon, it is mutable. */
class Carbon extends \DateTime implements \JsonSerializable, \Stringable
{
    public const SUNDAY = 0;
    public const MONDAY = 1;
    public const SATURDAY = 6;

    /** The format of each `to…String` method. */
    private const FORMATS = [
        'Date' => 'Y-m-d', 'Time' => 'H:i:s', 'DateTime' => 'Y-m-d H:i:s', 'Iso8601' => DATE_ATOM,
        'Atom' => DATE_ATOM, 'Rfc3339' => DATE_ATOM, 'Rfc2822' => DATE_RFC2822, 'FormattedDate' => 'M j, Y',
        'DayDateTime' => 'D, M j, Y g:i A',
    ];
    /** The format letter of each property. */
    private const PROPERTIES = [
        'year' => 'Y', 'month' => 'n', 'day' => 'j', 'hour' => 'G', 'minute' => 'i', 'second' => 's',
        'timestamp' => 'U', 'dayOfWeek' => 'w', 'dayOfWeekIso' => 'N', 'weekOfYear' => 'W', 'daysInMonth' => 't',
        'dayName' => 'l', 'monthName' => 'F', 'englishDayOfWeek' => 'l', 'englishMonth' => 'F', 'timezoneName' => 'e',
    ];
    /** What `modify` needs to reach the start and the end of each period. */
    private const PERIODS = [
        'Day' => ['today', 'today'],
        'Month' => ['first day of this month', 'last day of this month'],
        'Year' => ['first day of january', 'last day of december'],
    ];
    private const SECONDS = ['Second' => 1, 'Minute' => 60, 'Hour' => 3600, 'Day' => 86400, 'Week' => 604800];
    /** The results of `<=>` for which each comparison holds. */
    private const COMPARISONS = [
        'eq' => [0], 'equalTo' => [0], 'ne' => [-1, 1], 'gt' => [1], 'greaterThan' => [1], 'isAfter' => [1],
        'gte' => [0, 1], 'greaterThanOrEqualTo' => [0, 1], 'lt' => [-1], 'lessThan' => [-1], 'isBefore' => [-1],
        'lte' => [-1, 0], 'lessThanOrEqualTo' => [-1, 0],
    ];

    public function __construct(string|int|float|null $time = null, \DateTimeZone|string|null $timezone = null)
    {
        // `DateTime` would read the digits of a timestamp as a date.
        $isTimestamp = is_int($time) || is_float($time);
        parent::__construct($isTimestamp ? "@$time" : $time ?? 'now', self::zone($timezone));
        if ($isTimestamp) {
            $this->setTimezone($timezone ?? 'UTC');
        }
    }

    public static function parse(
        \DateTimeInterface|string|int|float|null $time = null,
        \DateTimeZone|string|null $timezone = null,
    ): static {
        if ($time instanceof \DateTimeInterface) {
            return static::createFromInterface($time)->setTimezone($timezone ?? $time->getTimezone());
        }
        return new static($time, $timezone);
    }

    public static function now(\DateTimeZone|string|null $timezone = null): static
    {
        return static::parse('now', $timezone);
    }

    public static function today(\DateTimeZone|string|null $timezone = null): static
    {
        return static::parse('today', $timezone);
    }

    public static function tomorrow(\DateTimeZone|string|null $timezone = null): static
    {
        return static::parse('tomorrow', $timezone);
    }

    public static function yesterday(\DateTimeZone|string|null $timezone = null): static
    {
        return static::parse('yesterday', $timezone);
    }

    public static function createFromTimestamp(int|float $timestamp, \DateTimeZone|string|null $timezone = null): static
    {
        return new static($timestamp, $timezone);
    }

    public static function createFromFormat(
        string $format,
        string $time,
        \DateTimeZone|string|null $timezone = null,
    ): static {
        return parent::createFromFormat($format, $time, self::zone($timezone))
            ?: throw new \InvalidArgumentException("`$time` is not a date in the format `$format`");
    }

    public function __get(string $name): int|string
    {
        $text = $this->format(self::PROPERTIES[$name] ?? throw Missing::property(self::class, $name));
        return is_numeric($text) ? (int) $text : $text;
    }

    /** PHP would make a new property, and leave the date as it was. */
    public function __set(string $name, mixed $value): never
    {
        throw new \Error("Tenon's stand-in for `Carbon` cannot set `\$$name`; use `setDate` or `setTime`");
    }

    public function __isset(string $name): bool
    {
        return isset(self::PROPERTIES[$name]);
    }

    public function __call(string $method, array $arguments): mixed
    {
        $is = function (string $pattern) use ($method, &$parts): bool {
            return preg_match("/^$pattern$/", $method, $parts) === 1;
        };
        $unit = '(Second|Minute|Hour|Day|Weekday|Week|Month|Year)';
        return match (true) {
            $is("(add|sub){$unit}s?") => $this->shift($parts[2], ($parts[1] === 'add' ? 1 : -1) * ($arguments[0] ?? 1)),
            $is('(add|sub)(Month|Year)s?(No|Without)Overflow') => $this->shiftWithinMonth(
                $parts[2],
                ($parts[1] === 'add' ? 1 : -1) * ($arguments[0] ?? 1),
            ),
            $is('diffIn(Second|Minute|Hour|Day|Week|Month|Year)s') => $this->difference($parts[1], ...$arguments),
            $is('startOf(Day|Month|Year)') => $this->modify(self::PERIODS[$parts[1]][0])->setTime(0, 0),
            $is('endOf(Day|Month|Year)')
                => $this->modify(self::PERIODS[$parts[1]][1])->setTime(23, 59, 59, 999999),
            $is('to(\w+)String') && isset(self::FORMATS[$parts[1]]) => $this->format(self::FORMATS[$parts[1]]),
            $is('is((Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day)') => $this->format('l') === $parts[1],
            isset(self::COMPARISONS[$method])
                => in_array($this <=> self::parse($arguments[0]), self::COMPARISONS[$method]),
            default => throw Missing::method(self::class, $method),
        };
    }

    /** @return list<string> The methods that `__call` answers, with alternatives in braces. */
    public static function magicMethods(): array
    {
        return [
            '{add,sub}{Second,Minute,Hour,Day,Weekday,Week,Month,Year}{,s}',
            '{add,sub}{Month,Year}{,s}{No,Without}Overflow',
            'diffIn{Second,Minute,Hour,Day,Week,Month,Year}s',
            '{start,end}Of{Day,Month,Year}',
            'to{' . implode(',', array_keys(self::FORMATS)) . '}String',
            'is{Mon,Tues,Wednes,Thurs,Fri,Satur,Sun}day',
            ...array_keys(self::COMPARISONS),
        ];
    }

    /** In English, and by the largest unit alone. With `$syntax`, the text does not say which date is earlier. */
    public function diffForHumans(\DateTimeInterface|string|null $other = null, ?bool $syntax = null): string
    {
        if (func_num_args() > 2) {
            throw new \Error("Tenon's `diffForHumans` takes only two arguments; add nesbot/carbon with Composer");
        }
        $span = $this->diff(self::parse($other)->setTimezone($this->getTimezone()));
        $counts = array_filter([
            'year' => $span->y, 'month' => $span->m, 'week' => intdiv($span->d, 7), 'day' => $span->d,
            'hour' => $span->h, 'minute' => $span->i, 'second' => $span->s,
        ]) ?: ['second' => 0];
        $direction = ($other === null ? [' ago', ' from now'] : [' before', ' after'])[$span->invert];
        [$unit, $count] = [key($counts), current($counts)];
        return "$count $unit" . ($count === 1 ? '' : 's') . ($syntax ? '' : $direction);
    }

    public function copy(): static
    {
        return clone $this;
    }

    /** Sunday is day 0. */
    public function startOfWeek(int $weekStartsAt = 1): static
    {
        return $this->subDays(($this->dayOfWeek - $weekStartsAt + 7) % 7)->startOfDay();
    }

    public function endOfWeek(int $weekEndsAt = 0): static
    {
        return $this->addDays(($weekEndsAt - $this->dayOfWeek + 7) % 7)->endOfDay();
    }

    public function setTimezone(\DateTimeZone|string $timezone): static
    {
        return parent::setTimezone(self::zone($timezone));
    }

    public function timezone(\DateTimeZone|string $timezone): static
    {
        return $this->setTimezone($timezone);
    }

    public function tz(\DateTimeZone|string $timezone): static
    {
        return $this->setTimezone($timezone);
    }

    public function utc(): static
    {
        return $this->setTimezone('UTC');
    }

    public function between(\DateTimeInterface|string $one, \DateTimeInterface|string $other, bool $equal = true): bool
    {
        $ends = [self::parse($one), self::parse($other)];
        return in_array($this, $ends) ? $equal : $this > min($ends) && $this < max($ends);
    }

    public function isPast(): bool
    {
        return $this < self::now();
    }

    public function isFuture(): bool
    {
        return $this > self::now();
    }

    public function isSameDay(\DateTimeInterface|string $date): bool
    {
        return $this->format('Y-m-d') === self::parse($date)->format('Y-m-d');
    }

    public function isToday(): bool
    {
        return $this->isSameDay(self::now($this->getTimezone()));
    }

    public function isWeekend(): bool
    {
        return $this->format('N') >= 6;
    }

    public function isWeekday(): bool
    {
        return !$this->isWeekend();
    }

    public function toISOString(bool $keepOffset = false): string
    {
        return $keepOffset ? $this->format('Y-m-d\TH:i:s.uP') : $this->copy()->utc()->format('Y-m-d\TH:i:s.u\Z');
    }

    public function jsonSerialize(): string
    {
        return $this->toISOString();
    }

    public function __toString(): string
    {
        return $this->format(self::FORMATS['DateTime']);
    }

    private static function zone(\DateTimeZone|string|null $timezone): ?\DateTimeZone
    {
        return is_string($timezone) ? new \DateTimeZone($timezone) : $timezone;
    }

    /** Hours and less are elapsed time. Days and more follow the calendar, and only their fraction is elapsed time. */
    private function shift(string $unit, int|float $count): static
    {
        if (!in_array($unit, ['Second', 'Minute', 'Hour'], true)) {
            $this->modify(sprintf('%+d %s', $count, $unit));
            $count -= (int) $count;
        }
        $zone = $this->getTimezone();
        $microseconds = round($count * (self::SECONDS[$unit] ?? 0) * 1e6);
        return $microseconds ? $this->utc()->modify(sprintf('%+d usec', $microseconds))->setTimezone($zone) : $this;
    }

    /** A day that the new month lacks becomes its last. */
    private function shiftWithinMonth(string $unit, int $count): static
    {
        $day = $this->day;
        $this->modify(sprintf('%+d %s', $count, $unit));
        return $this->day === $day ? $this : $this->modify('last day of previous month');
    }

    /** As in Carbon 3, a difference has a sign and a fraction. */
    private function difference(
        string $unit,
        \DateTimeInterface|string|null $date = null,
        bool $absolute = false,
    ): float {
        $other = self::parse($date, $this->getTimezone());
        [$from, $to] = [min($this, $other), max($this, $other)];
        $seconds = fn (self $from, self $to) => $to->getTimestamp() - $from->getTimestamp()
            + ($to->format('u') - $from->format('u')) / 1e6;
        $span = $from->diff($to);
        $whole = match ($unit) {
            'Day' => $span->days,
            'Week' => intdiv($span->days, 7),
            'Month' => 12 * $span->y + $span->m,
            'Year' => $span->y,
            default => 0,
        };
        [$floor, $ceiling] = [$from->copy()->shift($unit, $whole), $from->copy()->shift($unit, $whole + 1)];
        return ($whole + $seconds($floor, $to) / $seconds($floor, $ceiling)) * ($absolute || $other >= $this ? 1 : -1);
    }
}
