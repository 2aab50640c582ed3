<?php

namespace Tenon\Laravel;

/** Stands in for the simple part of `Illuminate\Support\Str`. As in Laravel, null counts as the empty text. */
class Str
{
    /** The Latin letters that `ascii` replaces, by their replacement. */
    private const LETTERS = [
        'a' => 'àáâãäåāăąạảấầẩẫậắằẳẵặ', 'ae' => 'æ', 'c' => 'çćĉċč', 'd' => 'ďđð', 'e' => 'èéêëēĕėęěẹẻẽếềểễệ',
        'g' => 'ĝğġģ', 'h' => 'ĥ', 'i' => 'ìíîïĩīĭįỉịı', 'j' => 'ĵ', 'k' => 'ķ', 'l' => 'ĺļľł', 'n' => 'ñńņň',
        'o' => 'òóôõöōŏőơọỏốồổỗộớờởỡợø', 'oe' => 'œ', 'r' => 'ŕŗř', 's' => 'śŝşšș', 'ss' => 'ß', 't' => 'ţťț',
        'th' => 'þ', 'u' => 'ùúûüũūŭůűųưụủứừửữự', 'w' => 'ŵ', 'y' => 'ýÿŷỳỵỷỹ', 'z' => 'źżž',
    ];

    public static function of(?string $string): Stringable
    {
        return new Stringable("$string");
    }

    public static function lower(?string $value): string
    {
        return mb_strtolower("$value");
    }

    public static function upper(?string $value): string
    {
        return mb_strtoupper("$value");
    }

    public static function title(?string $value): string
    {
        return mb_convert_case("$value", MB_CASE_TITLE);
    }

    public static function ucfirst(?string $string): string
    {
        return self::upper(mb_substr("$string", 0, 1)) . mb_substr("$string", 1);
    }

    public static function lcfirst(?string $string): string
    {
        return self::lower(mb_substr("$string", 0, 1)) . mb_substr("$string", 1);
    }

    public static function studly(?string $value): string
    {
        return implode(array_map(self::ucfirst(...), preg_split('/[-_ ]/', "$value")));
    }

    public static function camel(?string $value): string
    {
        return lcfirst(self::studly($value));
    }

    public static function snake(?string $value, string $delimiter = '_'): string
    {
        $words = preg_split('/(?<=.)(?=[A-Z])/u', preg_replace('/\s+/u', '', ucwords("$value")));
        return self::lower(implode($delimiter, $words));
    }

    public static function kebab(?string $value): string
    {
        return self::snake($value, '-');
    }

    public static function headline(?string $value): string
    {
        $boundary = str_contains("$value", ' ') ? '/[-_ ]/' : '/[-_]|(?=\p{Lu})/u';
        return implode(' ', array_map(self::title(...), preg_split($boundary, "$value", -1, PREG_SPLIT_NO_EMPTY)));
    }

    /** Letters of other scripts are refused, because dropping them would lose words without a sign. */
    public static function ascii(?string $value, string $language = 'en'): string
    {
        $table = ['‘' => "'", '’' => "'", '“' => '"', '”' => '"', '–' => '-', '—' => '-', '…' => '...'];
        $table += ["\u{a0}" => ' ', 'ª' => 'a', 'º' => 'o', 'İ' => 'I'];
        if (str_starts_with($language, 'de')) {
            $table += ['ä' => 'ae', 'ö' => 'oe', 'ü' => 'ue', 'Ä' => 'Ae', 'Ö' => 'Oe', 'Ü' => 'Ue'];
        }
        foreach (self::LETTERS as $plain => $letters) {
            foreach (mb_str_split($letters) as $letter) {
                $table += [$letter => $plain, mb_strtoupper($letter) => strtoupper($plain)];
            }
        }
        $value = strtr("$value", $table);
        if (preg_match('/[^\P{L}A-Za-z]/u', $value, $letter)) {
            $remedy = 'give `Str::slug` the argument `language: null`, or add illuminate/support with Composer';
            throw new \InvalidArgumentException("Tenon's `Str` cannot write `$letter[0]` in ASCII; $remedy");
        }
        return preg_replace('/[^\x00-\x7f]/', '', $value);
    }

    public static function slug(
        ?string $title,
        string $separator = '-',
        ?string $language = 'en',
        array $dictionary = ['@' => 'at'],
    ): string {
        $words = array_map(fn (string $word) => " $word ", $dictionary);
        $title = self::lower(strtr($language ? self::ascii($title, $language) : "$title", $words));
        $title = str_replace([$separator, $separator === '-' ? '_' : '-'], ' ', $title);
        $title = preg_replace('/[^\pL\pN\s]/u', '', $title);
        return implode($separator, preg_split('/\s+/u', $title, -1, PREG_SPLIT_NO_EMPTY));
    }

    public static function length(?string $value): int
    {
        return mb_strlen("$value");
    }

    public static function substr(?string $string, int $start, ?int $length = null): string
    {
        return mb_substr("$string", $start, $length);
    }

    public static function limit(
        ?string $value,
        int $limit = 100,
        string $end = '...',
        bool $preserveWords = false,
    ): string {
        if (mb_strwidth("$value") <= $limit) {
            return "$value";
        }
        $kept = mb_strimwidth($value, 0, $limit);
        $splitsWord = $preserveWords && !ctype_space($value[strlen($kept)]);
        return rtrim($splitsWord ? preg_replace('/\s\S*\z/u', '', $kept) : $kept) . $end;
    }

    public static function words(?string $value, int $words = 100, string $end = '...'): string
    {
        preg_match_all('/\S+/u', "$value", $found, PREG_OFFSET_CAPTURE);
        return isset($found[0][$words]) ? rtrim(substr($value, 0, $found[0][$words][1])) . $end : "$value";
    }

    public static function wordCount(?string $string, ?string $characters = null): int
    {
        return str_word_count("$string", 0, $characters);
    }

    public static function trim(?string $value, ?string $charlist = null): string
    {
        return $charlist === null ? preg_replace('/^\s+|\s+$/u', '', "$value") : trim("$value", $charlist);
    }

    public static function squish(?string $value): string
    {
        return trim(preg_replace('/\s+/u', ' ', "$value"));
    }

    public static function contains(?string $haystack, string|iterable|null $needles, bool $ignoreCase = false): bool
    {
        $find = $ignoreCase ? mb_stripos(...) : strpos(...);
        return self::any($needles, fn (string $needle) => $find("$haystack", $needle) !== false);
    }

    public static function containsAll(?string $haystack, iterable $needles, bool $ignoreCase = false): bool
    {
        return !self::any($needles, fn (string $needle) => !self::contains($haystack, $needle, $ignoreCase));
    }

    public static function startsWith(?string $haystack, string|iterable|null $needles): bool
    {
        return self::any($needles, fn (string $needle) => str_starts_with("$haystack", $needle));
    }

    public static function endsWith(?string $haystack, string|iterable|null $needles): bool
    {
        return self::any($needles, fn (string $needle) => str_ends_with("$haystack", $needle));
    }

    /** Whether the text fits a pattern in which `*` stands for anything. */
    public static function is(string|iterable $pattern, ?string $subject, bool $ignoreCase = false): bool
    {
        $end = $ignoreCase ? '\z/sui' : '\z/su';
        $regex = fn (string $pattern) => '/^' . str_replace('\*', '.*', preg_quote($pattern, '/')) . $end;
        return self::any($pattern, fn (string $pattern) => preg_match($regex($pattern), "$subject") === 1);
    }

    /** The first group of the first match, or else all of that match. */
    public static function match(string $pattern, ?string $subject): string
    {
        preg_match($pattern, "$subject", $found);
        return $found[1] ?? $found[0] ?? '';
    }

    public static function matchAll(string $pattern, ?string $subject): object
    {
        preg_match_all($pattern, "$subject", $found);
        return Helpers::collect($found[1] ?? $found[0]);
    }

    public static function isMatch(string|iterable $pattern, ?string $subject): bool
    {
        return self::any($pattern, fn (string $pattern) => preg_match($pattern, "$subject") === 1);
    }

    public static function replaceMatches(
        string|array $pattern,
        \Closure|string|array $replace,
        string|array|null $subject,
        int $limit = -1,
    ): string|array|null {
        $function = $replace instanceof \Closure ? preg_replace_callback(...) : preg_replace(...);
        return $function($pattern, $replace, $subject ?? '', $limit);
    }

    public static function before(?string $subject, string $search): string
    {
        return self::split("$subject", $search, strpos(...))[0];
    }

    public static function beforeLast(?string $subject, string $search): string
    {
        return self::split("$subject", $search, strrpos(...))[0];
    }

    public static function after(?string $subject, string $search): string
    {
        return self::split("$subject", $search, strpos(...))[1];
    }

    public static function afterLast(?string $subject, string $search): string
    {
        return self::split("$subject", $search, strrpos(...))[1];
    }

    public static function between(?string $subject, string $from, string $to): string
    {
        return $from === '' || $to === '' ? "$subject" : self::beforeLast(self::after($subject, $from), $to);
    }

    public static function replace(
        string|array $search,
        string|array $replace,
        string|array|null $subject,
        bool $caseSensitive = true,
    ): string|array {
        return ($caseSensitive ? str_replace(...) : str_ireplace(...))($search, $replace, $subject ?? '');
    }

    public static function remove(
        string|array $search,
        string|array|null $subject,
        bool $caseSensitive = true,
    ): string|array {
        return self::replace($search, '', $subject, $caseSensitive);
    }

    public static function replaceFirst(string $search, string $replace, ?string $subject): string
    {
        return self::contains($subject, $search)
            ? implode($replace, self::split($subject, $search, strpos(...)))
            : "$subject";
    }

    public static function replaceLast(string $search, string $replace, ?string $subject): string
    {
        return self::contains($subject, $search)
            ? implode($replace, self::split($subject, $search, strrpos(...)))
            : "$subject";
    }

    public static function start(?string $value, string $prefix): string
    {
        return $prefix . preg_replace('/^(' . preg_quote($prefix, '/') . ')*/', '', "$value");
    }

    public static function finish(?string $value, string $cap): string
    {
        return preg_replace('/(' . preg_quote($cap, '/') . ')*\z/', '', "$value") . $cap;
    }

    public static function padLeft(?string $value, int $length, string $pad = ' '): string
    {
        return self::padding("$value", $length, $pad) . $value;
    }

    public static function padRight(?string $value, int $length, string $pad = ' '): string
    {
        return $value . self::padding("$value", $length, $pad);
    }

    public static function mask(?string $string, string $character, int $index, ?int $length = null): string
    {
        $start = $index < 0 ? max(0, self::length($string) + $index) : $index;
        $count = $character === '' ? 0 : mb_strlen(self::substr($string, $start, $length));
        $mask = str_repeat(mb_substr($character, 0, 1), $count);
        return self::substr($string, 0, $start) . $mask . self::substr($string, $start + $count);
    }

    public static function isJson(mixed $value): bool
    {
        return is_string($value) && json_validate($value);
    }

    public static function isUuid(mixed $value): bool
    {
        return is_string($value) && preg_match('/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}\z/i', $value) === 1;
    }

    public static function uuid(): Stringable
    {
        $bytes = random_bytes(16);
        [$bytes[6], $bytes[8]] = [$bytes[6] & "\x0f" | "\x40", $bytes[8] & "\x3f" | "\x80"];
        return new Stringable(vsprintf('%s%s-%s-%s-%s-%s%s%s', str_split(bin2hex($bytes), 4)));
    }

    public static function random(int $length = 16): string
    {
        for ($text = ''; strlen($text) < $length;) {
            $text .= str_replace(['+', '/'], '', base64_encode(random_bytes(48)));
        }
        return substr($text, 0, $length);
    }

    /** Whether any text that is not empty passes the test. */
    private static function any(string|iterable|null $texts, \Closure $test): bool
    {
        $passes = fn (?string $text) => "$text" !== '' && $test($text);
        return Arr::first(is_iterable($texts) ? $texts : [$texts], $passes) !== null;
    }

    /** The text before and after `$search`. Both are the whole text if it is not found. */
    private static function split(string $text, string $search, \Closure $find): array
    {
        $at = $search === '' ? false : $find($text, $search);
        return $at === false ? [$text, $text] : [substr($text, 0, $at), substr($text, $at + strlen($search))];
    }

    private static function padding(string $value, int $length, string $pad): string
    {
        $count = max(0, $length - mb_strlen($value));
        return mb_substr(str_repeat($pad, $count), 0, $count);
    }
}
