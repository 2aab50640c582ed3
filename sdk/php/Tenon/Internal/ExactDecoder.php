<?php

declare(strict_types=1);

namespace Tenon\Internal;

use BcMath\Number;

use function Tenon\Native\array_id;

/** Reads the JSON that `json_decode` would change, by marking those parts first and restoring them after. */
final class ExactDecoder
{
    private const PARTS = '/"[^"]*+"(*SKIP)(*FAIL)|\{(?=\s*+(?:\}|"0"\s*+:))'
        . '|(?<![\d.])-?(?=[\d.]{16}|[\d.]++[eE][+-]?\d{3})(?:0|[1-9]\d*+)(?:\.\d++)?(?:[eE][+-]?\d++)?/';
    private const MAX_EXPONENT = 10_000;

    /**
     * The arrays that were objects but look like lists, by id. Holding one here makes PHP copy it on
     * any write, so an array with that id is still the object that arrived.
     *
     * @var array<int, list<mixed>>
     */
    public static array $objects = [];

    /** @var \WeakMap<Number, string>|null How each long number was written, exponent included. */
    public static ?\WeakMap $spellings = null;

    /** @var array{}|null */
    private static ?array $emptyObject = null;

    public static function decode(string $json): mixed
    {
        if ($json === '{}') {
            return self::emptyObject();
        }
        // Without its escapes, a string ends at the next quote.
        $plain = strtr($json, ['\\\\' => '__', '\\"' => '__']);
        preg_match_all(self::PARTS, $plain, $parts, PREG_OFFSET_CAPTURE);
        // A text cannot hold its own digest.
        $mark = $parts[0] ? md5($json) : '';
        [$marked, $copied] = ['', 0];
        foreach ($parts[0] as [$part, $offset]) {
            if ($part === '{') {
                $isEmpty = $json[$offset + 1 + strspn($json, " \t\r\n", $offset + 1)] === '}';
                $replacement = "{\"$mark\":null" . ($isEmpty ? '' : ',');
            } elseif (!self::fits($part)) {
                $replacement = "{\"$mark\":\"$part\"}";
            } else {
                continue;
            }
            $marked .= substr($json, $copied, $offset - $copied) . $replacement;
            $copied = $offset + strlen($part);
        }
        $value = json_decode($marked . substr($json, $copied), true, 512, JSON_THROW_ON_ERROR);
        return $copied ? self::restore($value, $mark) : $value;
    }

    /** Whether an int or a float keeps the number. A float that was printed with up to 17 digits counts. */
    private static function fits(string $number): bool
    {
        if (strpbrk($number, '.eE') === false) {
            return (string) (int) $number === $number;
        }
        $digits = self::significantDigits($number);
        if ($digits === '' || strlen($digits) > 17) {
            return $digits === '';
        }
        return self::significantDigits(sprintf('%.*e', strlen($digits) - 1, (float) $number)) === $digits;
    }

    private static function significantDigits(string $number): string
    {
        return trim(str_replace('.', '', substr($number, 0, strcspn($number, 'eE'))), '-0');
    }

    private static function restore(array $value, string $mark): array|Number
    {
        if (isset($value[$mark])) {
            return self::number($value[$mark]);
        }
        $restored = [];
        foreach ($value as $key => $each) {
            if ($key !== $mark) {
                $restored[$key] = is_array($each) ? self::restore($each, $mark) : $each;
            }
        }
        if (!array_key_exists($mark, $value)) {
            return $restored;
        }
        return $restored ? self::$objects[array_id($restored)] = $restored : self::emptyObject();
    }

    private static function number(string $text): Number
    {
        [$digits, $exponent] = explode('e', strtolower($text)) + [1 => '0'];
        if (abs((float) $exponent) > self::MAX_EXPONENT) {
            throw new \JsonException("the number $text is out of range; send it as a string");
        }
        $shift = (int) $exponent;
        $factor = $shift < 0 ? '0.' . str_repeat('0', -$shift - 1) . '1' : '1' . str_repeat('0', $shift);
        $decimals = strlen(strrchr($digits, '.') ?: '.') - 1;
        $number = new Number(bcmul($digits, $factor, max(0, $decimals - $shift)));
        self::$spellings ??= new \WeakMap();
        self::$spellings[$number] = $text;
        return $number;
    }

    private static function emptyObject(): array
    {
        if (self::$emptyObject === null) {
            // Every literal `[]` is one shared array, so this one is made by emptying another.
            $own = [null];
            array_pop($own);
            self::$emptyObject = self::$objects[array_id($own)] = $own;
        }
        return self::$emptyObject;
    }
}
