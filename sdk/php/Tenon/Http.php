<?php

declare(strict_types=1);

namespace Tenon;

use Tenon\Http\Response;

/**
 * HTTP requests, to the destinations that the operator has granted. The host adds credentials as a
 * request leaves. Any status is a response; an `Error` means that there was none.
 *
 * `fetch` and the methods that are named after a verb take the options of `start` by name.
 */
final class Http
{
    /** Sends a request and waits, for at most `$timeout` seconds. */
    public static function fetch(string $url, ?float $timeout = null, mixed ...$options): Response
    {
        return self::start($url, ...$options)->wait($timeout);
    }

    public static function get(string $url, array $query = [], mixed ...$options): Response
    {
        return self::fetch($url, ...$options, method: 'GET', query: $query);
    }

    public static function post(string $url, mixed $json = null, mixed ...$options): Response
    {
        return self::fetch($url, ...$options, method: 'POST', json: $json);
    }

    public static function put(string $url, mixed $json = null, mixed ...$options): Response
    {
        return self::fetch($url, ...$options, method: 'PUT', json: $json);
    }

    public static function patch(string $url, mixed $json = null, mixed ...$options): Response
    {
        return self::fetch($url, ...$options, method: 'PATCH', json: $json);
    }

    public static function delete(string $url, mixed $json = null, mixed ...$options): Response
    {
        return self::fetch($url, ...$options, method: 'DELETE', json: $json);
    }

    /**
     * Sends a request without waiting, so that several can overlap.
     *
     * @param ?string $method By default POST if there is a body, and otherwise GET.
     * @param array<string, mixed> $query Added to the URL, as `http_build_query` writes it.
     * @param array<string|int, scalar|list<scalar>> $headers Values by name, or lines such as `Accept: text/csv`.
     * @param ?iterable<string, mixed> $form It is multipart if a value is a `File`. A generator may repeat a name.
     * @param bool $redirects With false, a redirect is the response.
     * @return Pending<Response>
     */
    public static function start(
        string $url,
        ?string $method = null,
        array $query = [],
        array $headers = [],
        mixed $json = null,
        ?iterable $form = null,
        string|File|null $body = null,
        bool $redirects = true,
    ): Pending {
        if (($json !== null) + ($form !== null) + ($body !== null) > 1) {
            throw new \ValueError('a request has one body; give `json`, `form` or `body`');
        }
        [$type, $content] = match (true) {
            $json !== null => ['application/json', Json::encode($json)],
            $form !== null => self::form($form),
            $body instanceof File => [$body->mimeType, $body->content],
            default => ['', $body],
        };
        $pairs = self::pairs($headers);
        if ($type !== '' && !array_any($pairs, static fn (array $pair) => !strcasecmp($pair[0], 'content-type'))) {
            $pairs[] = ['content-type', $type];
        }
        $method = strtoupper($method ?? ($content === null ? 'GET' : 'POST'));
        $task = Native\http_start($method, self::withQuery($url, $query), $pairs, $content ?? '', $redirects);
        return new Pending($task, static fn (int $task): Response => new Response(...Native\http_finish($task)));
    }

    private static function withQuery(string $url, array $query): string
    {
        $added = http_build_query($query, '', '&', PHP_QUERY_RFC3986);
        if ($added === '') {
            return $url;
        }
        $address = explode('#', $url, 2)[0];
        return $address . (str_contains($address, '?') ? '&' : '?') . $added;
    }

    /** @return list<array{string, string}> */
    private static function pairs(array $headers): array
    {
        $pairs = [];
        foreach ($headers as $name => $values) {
            if (is_int($name)) {
                if (!is_string($values) || !str_contains($values, ':')) {
                    throw new \ValueError("a header has no name; write ['Name' => 'value'] or ['Name: value']");
                }
                [$name, $values] = array_map(trim(...), explode(':', $values, 2));
            }
            foreach (is_array($values) ? $values : [$values] as $value) {
                $pairs[] = [$name, (string) $value];
            }
        }
        return $pairs;
    }

    /** @return array{string, string} The content type and the body. */
    private static function form(iterable $fields): array
    {
        $parts = iterator_to_array(self::flatten($fields), false);
        if (!array_any($parts, static fn (array $part): bool => $part[1] instanceof File)) {
            $pairs = array_map(static fn (array $part) => http_build_query([$part[0] => $part[1]], '', '&'), $parts);
            return ['application/x-www-form-urlencoded', implode('&', $pairs)];
        }
        $quote = static fn (string $name): string => strtr($name, ['"' => '%22', "\r" => '%0D', "\n" => '%0A']);
        $sections = [];
        foreach ($parts as [$name, $value]) {
            $head = "Content-Disposition: form-data; name=\"{$quote($name)}\"";
            if ($value instanceof File) {
                $type = strtr($value->mimeType, "\r\n", '  ') ?: 'application/octet-stream';
                $head .= "; filename=\"{$quote($value->name ?: 'file')}\"\r\nContent-Type: $type";
                $value = $value->content;
            }
            $sections[] = "$head\r\n\r\n" . (is_bool($value) ? (int) $value : $value) . "\r\n";
        }
        // The content cannot hold its own digest, and a retry sends the same bytes.
        $boundary = sha1(implode($sections));
        $body = "--$boundary\r\n" . implode("--$boundary\r\n", $sections) . "--$boundary--\r\n";
        return ["multipart/form-data; boundary=$boundary", $body];
    }

    /** Names nested fields as `http_build_query` does. */
    private static function flatten(iterable $fields, ?string $parent = null): \Generator
    {
        foreach ($fields as $key => $value) {
            $name = $parent === null ? (string) $key : "{$parent}[$key]";
            if (is_array($value)) {
                yield from self::flatten($value, $name);
            } elseif ($value !== null) {
                yield [$name, $value];
            }
        }
    }
}
