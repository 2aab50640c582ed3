<?php

namespace Illuminate\Http\Client;

use Tenon\File;
use Tenon\Http;
use Tenon\Laravel\Conditionable;
use Tenon\Laravel\Helpers;
use Tenon\Pending;

/** Stands in for the request builder of Laravel's HTTP client. */
class PendingRequest
{
    use Conditionable;

    private string $baseUrl = '';
    /** @var array<string, list<string>> By name, in lower case. */
    private array $headers = [];
    private array $query = [];
    private array $urlParameters = [];
    private bool $isForm = false;
    private ?string $body = null;
    /** @var list<array{string, File}> Several may have one name. */
    private array $attachments = [];
    private bool $followsRedirects = true;
    private float $timeout = 0;
    private int $tries = 1;
    private mixed $pause = 0;
    private mixed $retryWhen = null;
    private bool $throwsAfterRetries = true;
    private mixed $throwWhen = false;
    private mixed $beforeThrowing = null;
    /** Starts an attempt at the request. */
    private \Closure $start;
    private Pending $attempt;

    public function __construct(private readonly bool $isPooled = false)
    {
    }

    public function baseUrl(string $url): static
    {
        return $this->with(baseUrl: $url);
    }

    public function withHeaders(array $headers): static
    {
        foreach ($headers as $name => $values) {
            $this->headers[strtolower($name)] = array_map('strval', is_array($values) ? $values : [$values]);
        }
        return $this;
    }

    public function withHeader(string $name, mixed $value): static
    {
        return $this->withHeaders([$name => $value]);
    }

    public function withToken(?string $token, string $type = 'Bearer'): static
    {
        return $this->withHeader('authorization', trim("$type $token"));
    }

    public function withBasicAuth(string $username, string $password): static
    {
        return $this->withToken(base64_encode("$username:$password"), 'Basic');
    }

    public function withUserAgent(string $userAgent): static
    {
        return $this->withHeader('user-agent', $userAgent);
    }

    public function accept(string $contentType): static
    {
        return $this->withHeader('accept', $contentType);
    }

    public function acceptJson(): static
    {
        return $this->accept('application/json');
    }

    public function contentType(string $contentType): static
    {
        return $this->withHeader('content-type', $contentType);
    }

    public function asJson(): static
    {
        return $this->with(isForm: false);
    }

    public function asForm(): static
    {
        return $this->with(isForm: true);
    }

    /** @param string|resource $contents */
    public function attach(string $name, mixed $contents = '', ?string $filename = null, array $headers = []): static
    {
        $contents = is_resource($contents) ? stream_get_contents($contents) : $contents;
        $type = array_change_key_case($headers)['content-type'] ?? '';
        $this->attachments[] = [$name, new File($contents, $filename ?? $name, $type)];
        return $this->asForm();
    }

    public function withBody(string $content, string $contentType = 'application/json'): static
    {
        return $this->with(body: $content)->contentType($contentType);
    }

    public function withQueryParameters(array $parameters): static
    {
        return $this->with(query: array_replace($this->query, $parameters));
    }

    public function withUrlParameters(array $parameters = []): static
    {
        return $this->with(urlParameters: $parameters);
    }

    public function withoutRedirecting(): static
    {
        return $this->with(followsRedirects: false);
    }

    public function timeout(int|float $seconds): static
    {
        return $this->with(timeout: $seconds);
    }

    /** The host has its own deadline for connecting. */
    public function connectTimeout(int|float $seconds): static
    {
        return $this;
    }

    /** `$times` counts the first attempt, or is a list of the pauses between attempts. */
    public function retry(
        int|array $times,
        int|\Closure $sleepMilliseconds = 0,
        ?callable $when = null,
        bool $throw = true,
    ): static {
        return $this->with(
            tries: is_array($times) ? count($times) + 1 : $times,
            pause: is_array($times) ? fn (int $attempt) => $times[$attempt - 1] : $sleepMilliseconds,
            retryWhen: $when,
            throwsAfterRetries: $throw,
        );
    }

    public function throw(?callable $callback = null): static
    {
        return $this->throwIf(true, $callback);
    }

    public function throwIf(mixed $condition, ?callable $callback = null): static
    {
        return $this->with(throwWhen: $condition, beforeThrowing: $callback);
    }

    public function get(string $url, array|string|null $query = null): Response|static
    {
        return $this->request('GET', $url, $query, null);
    }

    public function head(string $url, array|string|null $query = null): Response|static
    {
        return $this->request('HEAD', $url, $query, null);
    }

    public function post(string $url, mixed $data = []): Response|static
    {
        return $this->request('POST', $url, null, $data);
    }

    public function put(string $url, mixed $data = []): Response|static
    {
        return $this->request('PUT', $url, null, $data);
    }

    public function patch(string $url, mixed $data = []): Response|static
    {
        return $this->request('PATCH', $url, null, $data);
    }

    public function delete(string $url, mixed $data = []): Response|static
    {
        return $this->request('DELETE', $url, null, $data ?: null);
    }

    public function pool(callable $callback): array
    {
        $callback($pool = new Pool());
        return $pool->responses();
    }

    /** Waits for the response to the request that was sent, and retries as `retry` has asked. */
    public function wait(): Response
    {
        for ($attempt = 1;; $attempt++) {
            try {
                $response = $this->response();
                $failure = $response->toException();
            } catch (ConnectionException $failure) {
                $response = null;
            }
            if (!$failure || $attempt >= $this->tries || ($this->retryWhen && !($this->retryWhen)($failure, $this))) {
                break;
            }
            usleep(1000 * Helpers::value($this->pause, $attempt, $failure));
            $this->attempt = ($this->start)();
        }
        ($response ?? throw $failure)->throwIf($this->throwWhen, $this->beforeThrowing);
        return $response->throwIf($this->tries > 1 && $this->throwsAfterRetries);
    }

    private function with(mixed ...$settings): static
    {
        foreach ($settings as $name => $value) {
            $this->$name = $value;
        }
        return $this;
    }

    private function request(string $method, string $url, array|string|null $query, mixed $data): Response|static
    {
        $url = $this->url($url, $query);
        // The headers are read for each attempt, because the callback of `retry` may set a new token.
        $this->start = fn () => Http::start($url, $method, ...$this->options($data), headers: $this->headers);
        $this->attempt = ($this->start)();
        return $this->isPooled ? $this : $this->wait();
    }

    /** As in Laravel, a query that is given apart replaces the one in the URL. */
    private function url(string $url, array|string|null $query): string
    {
        if ($this->baseUrl !== '' && !preg_match('~^https?://~i', $url)) {
            $url = rtrim($this->baseUrl, '/') . '/' . ltrim($url, '/');
        }
        foreach ($this->urlParameters as $name => $value) {
            $url = strtr($url, ['{+' . $name . '}' => $value, '{' . $name . '}' => rawurlencode($value)]);
        }
        if (!is_string($query)) {
            $query = http_build_query(array_replace($this->query, $query ?? []), '', '&', PHP_QUERY_RFC3986);
        }
        return $query === '' ? $url : preg_replace('/[?#].*/s', '', $url) . "?$query";
    }

    /** The named arguments of `Http::start`, apart from the headers. */
    private function options(mixed $data): array
    {
        return ['redirects' => $this->followsRedirects] + match (true) {
            $this->body !== null || $data === null => ['body' => $this->body],
            $this->isForm => ['form' => $this->form(Helpers::collect($data)->all())],
            default => ['json' => self::withWholeNumbers($data)],
        };
    }

    private function form(array $fields): \Generator
    {
        yield from $fields;
        foreach ($this->attachments as [$name, $file]) {
            yield $name => $file;
        }
    }

    /** Laravel sends the float 12.0 as `12`, which is all that some servers accept for a count. */
    private static function withWholeNumbers(mixed $value): mixed
    {
        return match (true) {
            is_float($value) && abs($value) < 1e15 && $value === floor($value) => (int) $value,
            is_array($value) && $value !== [] => array_map(self::withWholeNumbers(...), $value),
            default => $value,
        };
    }

    private function response(): Response
    {
        try {
            return new Response($this->attempt->wait($this->timeout ?: null));
        } catch (\Tenon\Timeout) {
            throw new ConnectionException("the request timed out after {$this->timeout} seconds");
        } catch (\Tenon\Error $error) {
            throw $error->kind === 'network' ? new ConnectionException($error->getMessage(), 0, $error) : $error;
        }
    }
}
