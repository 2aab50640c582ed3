<?php

declare(strict_types=1);

namespace Tenon\Internal;

use Tenon\Error;
use Tenon\Http;
use Tenon\Http\Response;
use Tenon\Native;
use Tenon\Timeout;

/** The `http://` and `https://` wrappers, which send a stream context's request through the host. */
final class HttpStream extends BufferedStream implements \IteratorAggregate
{
    /** @var list<string>|null The status line and headers of the last response. */
    public static ?array $lastHeaders = null;

    /** @var list<string> */
    private array $headers = [];

    public function stream_open(string $url, string $mode, int $flags, ?string &$openedPath): bool
    {
        if (strpbrk($mode, 'awxc+') !== false) {
            return self::warn($url, 'HTTP wrapper does not support writeable connections');
        }
        self::$lastHeaders = null;
        $options = stream_context_get_options($this->context ?? stream_context_get_default())['http'] ?? [];
        try {
            $response = self::send($url, $options);
        } catch (Timeout $timeout) {
            return self::warn($url, $timeout->getMessage());
        } catch (Error $error) {
            return self::fail($url, $error);
        }
        $this->content = $response->body;
        $this->headers = ["HTTP/1.1 $response->status "];
        foreach ($response->headers as $name => $values) {
            foreach ($values as $value) {
                $this->headers[] = ucwords((string) $name, '-') . ": $value";
            }
        }
        Native\set_response_header(self::$lastHeaders = $this->headers);
        return $response->ok
            || !empty($options['ignore_errors'])
            || self::warn($url, "HTTP request failed! HTTP/1.1 $response->status");
    }

    /** The stream's `wrapper_data` is this object, and code expects the headers there. */
    public function getIterator(): \Iterator
    {
        return new \ArrayIterator($this->headers);
    }

    /** @param array<string, mixed> $options */
    private static function send(string $url, array $options): Response
    {
        if (!empty($options['proxy'])) {
            throw new Error('a request cannot choose a proxy, since Tenon sends it; remove the `proxy` option');
        }
        $lines = preg_split('/[\r\n]+/', implode("\n", (array) ($options['header'] ?? [])), -1, PREG_SPLIT_NO_EMPTY);
        // The host writes the headers that belong to the connection.
        $headers = preg_grep('/^\s*((host|connection|content-length)\s*:|$)/i', $lines, PREG_GREP_INVERT);
        $body = (string) ($options['content'] ?? '');
        $defaults = [
            'user-agent' => $options['user_agent'] ?? ini_get('user_agent'),
            'content-type' => $body === '' ? '' : 'application/x-www-form-urlencoded',
        ];
        foreach (array_filter($defaults) as $name => $value) {
            $headers += preg_grep("/^$name\\s*:/i", $lines) ? [] : [$name => $value];
        }
        return Http::fetch(
            $url,
            timeout: ($options['timeout'] ?? 0) > 0 ? (float) $options['timeout'] : null,
            method: $options['method'] ?? 'GET',
            headers: $headers,
            body: $body,
            redirects: ($options['follow_location'] ?? true) && ($options['max_redirects'] ?? 20) > 1,
        );
    }

    private static function warn(string $url, string $reason): false
    {
        trigger_error("$url: Failed to open stream: $reason", E_USER_WARNING);
        return false;
    }
}
