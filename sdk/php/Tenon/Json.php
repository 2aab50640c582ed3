<?php

declare(strict_types=1);

namespace Tenon;

use Tenon\Internal\ExactDecoder;
use Tenon\Internal\ExactEncoder;

/** Values as they cross to the host. A value crosses unchanged, or the crossing fails and says why. */
final class Json
{
    public const FLAGS = JSON_UNESCAPED_UNICODE | JSON_UNESCAPED_SLASHES | JSON_PRESERVE_ZERO_FRACTION;

    /** Matches wherever `json_decode` may lose something: an object that looks like a list, or a long number. */
    private const LOSSY = '/\{\s*+(?:\}|"0")|\d(?:[\d.]{15}|[eE][+-]?\d{3,}+(?![\w"-]))/';

    public static function encode(mixed $value): string
    {
        $json = json_encode($value, self::FLAGS);
        if (is_string($value) && $json !== false) {
            return $json;
        }
        // These are the traces of what `json_encode` gets wrong: closures, iterators, dates and numbers.
        $isExact = $json !== false
            && !str_contains($json, '{}')
            && !str_contains($json, '{"0":')
            && !str_contains($json, '"timezone_type":')
            && !str_contains($json, '","scale":')
            && !(ExactDecoder::$objects && str_contains($json, '['));
        return $isExact ? $json : ExactEncoder::encode($value);
    }

    /** Like `encode`, for a place that takes an object, so that `[]` is the empty one. */
    public static function encodeObject(array|object $fields): string
    {
        return $fields === [] ? '{}' : self::encode($fields);
    }

    /** Objects become arrays, and a number that an int or a float would change becomes a `BcMath\Number`. */
    public static function decode(string $json): mixed
    {
        return preg_match(self::LOSSY, $json) === 0
            ? json_decode($json, true, 512, JSON_THROW_ON_ERROR)
            : ExactDecoder::decode($json);
    }
}
