<?php

declare(strict_types=1);

namespace Tenon\Import;

/** Recognises keys that are written out in code or in a definition. */
final class Secrets
{
    public const PLACEHOLDER = 'WITHHELD';
    /** The end of a name under which a value is a credential. */
    public const NAME = '(?:(?:api|access|private|secret|subscription|license|app)[_-]?key'
        . '|secret|token|passw(?:or)?d|authorization|cookie)';

    /** In each pattern, the match is the secret alone. */
    private const PATTERNS = [
        '~-----BEGIN [A-Z ]*PRIVATE KEY-----\K[^-]{40,}~',
        '~\b(?:sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|AIza|AKIA|SG\.|eyJ)'
            . '(?=[\w.-]*\d)[\w.-]{16,}~',
        '~(?:hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/|api\.telegram\.org/bot)'
            . '\K[\w:-]{8,}(?:/(?=\w*\d)[\w-]{8,})*~',
        '~://[^\s/:@\'"]+:\K[^\s/@\'"${]+(?=@)~',
        '~\b(?:Bearer|Basic|Token) \K(?=[\w.+/=-]*[\d=])[\w.+/=-]{8,}~',
        '~[?&](?:[\w-]*' . self::NAME . '|key|appid|sig)=\K[\w.%+/=-]{8,}~i',
        '~withBasicAuth\([^,()]+,\s*[\'"]\K[^\'"$]+(?=[\'"])~',
        // An assignment, an element, an argument or a default of `env()`, unless it is a word or a dotted name.
        '~(?i:' . self::NAME . ')[\'"]?\]?\s*(?:=>|=|:|\(|,)\s*[\'"]\K'
            . '(?![a-z_.-]+[\'"]|[A-Z_]+[\'"]|(?:[A-Z][a-z]*-?)+[\'"]|env:|var:|https?:)'
            . '[^\s\'"{}|\\\\$][^\s\'"{}|\\\\]{7,}(?=[\'"])~',
        // A password may be a plain word. The exceptions are Laravel's casts and rules.
        '~(?:passw(?:or)?d|passphrase|pwd)[\'"]?\]?\s*(?:=>|=)\s*[\'"]\K'
            . '(?!(?:hashed|encrypted|required|string|password)[\'"|:]|env:|var:)'
            . '[^\s\'"{$\\\\][^\s\'"\\\\]*(?=[\'"])~i',
        // A value that looks random, under a vaguer name or else at a greater length.
        '~(?:key|auth|pass|credentials?)[\'"]?\]?\s*(?:=>|=|:|\(|,)\s*[\'"]\K'
            . '(?=[\w+/=-]*?(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{12})[\w+/=-]+(?=[\'"])~i',
        '~[\'"]\K(?!\w*(?:abcdef|012345))(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{32,128}(?=[\'"])~i',
    ];

    /**
     * Replaces each secret in a text with the placeholder.
     *
     * @return list<int> The lines that had one.
     */
    public static function withhold(string &$text): array
    {
        $lines = [];
        foreach (self::PATTERNS as $pattern) {
            $replace = function (array $match) use (&$lines, $text): string {
                [$secret, $offset] = $match[0];
                $lines[] = substr_count($text, "\n", 0, $offset) + 1;
                return self::PLACEHOLDER . str_repeat("\n", substr_count($secret, "\n"));
            };
            $text =
                preg_replace_callback($pattern, $replace, $text, flags: PREG_OFFSET_CAPTURE)
                ?? throw new \RuntimeException('cannot search a file for keys: ' . preg_last_error_msg());
        }
        sort($lines);
        return array_values(array_unique($lines));
    }

    /** Whether a value is text that refers to no variable and to no argument. */
    public static function isLiteral(mixed $value): bool
    {
        return is_string($value) && $value !== '' && !preg_match('/^(env|var):|\{/', $value);
    }

    /** Whether a header's value is a credential. An unknown header's long value with a digit counts as one. */
    public static function isInHeader(string $name, mixed $value): bool
    {
        return self::isLiteral($value)
            && !preg_match('/^(accept.*|content-type|user-agent|.*version)$/i', $name)
            && (preg_match('/(auth|key|pass|session|' . self::NAME . ')\b/i', $name)
                || preg_match('/(?=\S*\d)\S{16,}/', $value));
    }

    /** A valid name of a variable, made of these words. */
    public static function variable(string ...$words): string
    {
        return preg_replace(['/[^A-Z0-9]+/', '/^(?=[^A-Z])/'], ['_', 'KEY_'], strtoupper(implode('_', $words)));
    }
}
