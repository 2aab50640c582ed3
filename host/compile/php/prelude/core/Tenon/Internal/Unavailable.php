<?php

declare(strict_types=1);

namespace Tenon\Internal;

/** Names the parts of PHP that cannot work in the sandbox, and says what to do in their place. */
final class Unavailable
{
    /** The engine drops these, so that `function_exists` sends a library to its fallback. */
    public const REMOVED = [
        'processes' => 'exec passthru popen pclose proc_close proc_get_status proc_nice proc_open proc_terminate'
            . ' shell_exec system',
        'sockets' => 'fsockopen pfsockopen stream_socket_client stream_socket_pair stream_socket_server',
        'DNS' => 'checkdnsrr dns_check_record dns_get_mx dns_get_record gethostbyaddr gethostbyname gethostbynamel'
            . ' getmxrr',
        'mail' => 'mail mb_send_mail',
        'links' => 'link symlink',
    ];

    private const HTTP = 'send requests with `Tenon\Http`';
    private const TOOL = 'call an MCP server or another tool with `Tenon\Host::tool`';
    private const PACKAGE = 'use a pure-PHP package, or write this tool in JS or Python';

    /** For each thing that is absent, the pattern of its other functions and classes, and the remedy. */
    private const PARTS = [
        'processes' => ['(pcntl|posix)_\w+', self::TOOL],
        'sockets' => ['socket_\w+', self::HTTP],
        'DNS' => [null, self::HTTP],
        'mail' => [null, "send it through a mail service's API with `Tenon\\Http`"],
        'links' => [null, 'copy the file'],
        'curl' => ['curl_\w+|CURLFile', self::HTTP],
        'database drivers' => ['PDO|mysqli(_\w+)?|pg_\w+|SQLite3|Redis', 'keep values in `Tenon\Kv`, or ' . self::TOOL],
        'iconv' => ['iconv(_\w+)?', 'use `mb_convert_encoding`, or add symfony/polyfill-iconv with Composer'],
        'mbregex' => ['mb_(ereg\w*|split|regex_\w+)', 'use the `preg_` functions with the flag `u`'],
        'gmp' => ['gmp_\w+', 'use `BcMath\Number`'],
        'OpenSSL or sodium' => ['(openssl|sodium)_\w+', 'use `hash_hmac` and `random_bytes`, or ' . self::PACKAGE],
        'intl' => ['NumberFormatter|Intl[A-Z]\w+|Collator|Normalizer|transliterator_\w+', self::PACKAGE],
        'XML extensions' => ['DOMDocument|SimpleXMLElement|XML(Reader|Writer)|(simple|lib)?xml_\w+', self::PACKAGE],
        'zlib or zip' => ['gz[a-z]+|zlib_\w+|ZipArchive', self::PACKAGE],
        'image extensions' => ['imagecreate\w*|Imagick', self::PACKAGE],
        'fileinfo' => ['finfo(_\w+)?|mime_content_type', 'read the `mimeType` of a `Tenon\File`'],
    ];

    /** @return ?array{string, string} The cause and the remedy, if `$name` is a function or a class listed here. */
    public static function ofName(string $name, string $suffix = ''): ?array
    {
        $name = substr(strrchr("\\$name", '\\'), 1);
        foreach (self::PARTS as $part => [$pattern, $remedy]) {
            $isRemoved = in_array(strtolower($name), explode(' ', self::REMOVED[$part] ?? ''), true);
            if ($isRemoved || ($pattern && preg_match("/^($pattern)$/", $name))) {
                return ["Tenon's PHP has no $part, and so no `$name$suffix`", $remedy];
            }
        }
        return null;
    }

    /** @return ?array{string, string} The cause and the remedy, if PHP's message is about something listed here. */
    public static function explain(string $message): ?array
    {
        return match (true) {
            str_starts_with($message, 'Fiber stack allocate failed') => [
                "Tenon's PHP has no fibers", 'use a generator, or overlap operations with `Tenon\Pending`',
            ],
            (bool) preg_match('/^Call to undefined function (.+)\(\)$/', $message, $part)
                => self::ofName($part[1], '()'),
            (bool) preg_match('/^Class "(\w+)" not found$/', $message, $part) => self::ofName($part[1]),
            default => null,
        };
    }
}
