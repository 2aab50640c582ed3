<?php

namespace Illuminate\Http\Client;

use Tenon\Laravel\Helpers;
use Tenon\Laravel\Missing;

/** Stands in for the response of Laravel's HTTP client. */
class Response implements \ArrayAccess, \Stringable
{
    /** The methods that test for one status. */
    private const STATUSES = [
        'ok' => 200, 'created' => 201, 'accepted' => 202, 'noContent' => 204, 'movedPermanently' => 301,
        'found' => 302, 'notModified' => 304, 'badRequest' => 400, 'unauthorized' => 401,
        'paymentRequired' => 402, 'forbidden' => 403, 'notFound' => 404, 'requestTimeout' => 408,
        'conflict' => 409, 'unprocessableEntity' => 422, 'unprocessableContent' => 422, 'tooManyRequests' => 429,
    ];

    private mixed $decoded = null;

    public function __construct(private readonly \Tenon\Http\Response $response)
    {
    }

    public function __call(string $method, array $arguments): bool
    {
        return $this->response->status === (self::STATUSES[$method] ?? throw Missing::method(self::class, $method));
    }

    public function __toString(): string
    {
        return $this->response->body;
    }

    public function body(): string
    {
        return $this->response->body;
    }

    public function json(string|int|null $key = null, mixed $default = null): mixed
    {
        return Helpers::dataGet($this->decoded ??= json_decode($this->response->body, true), $key, $default);
    }

    public function object(): mixed
    {
        return json_decode($this->response->body);
    }

    public function collect(?string $key = null): object
    {
        return Helpers::collect($this->json($key));
    }

    public function status(): int
    {
        return $this->response->status;
    }

    public function effectiveUri(): string
    {
        return $this->response->url;
    }

    public function header(string $header): string
    {
        return $this->response->header($header) ?? '';
    }

    /** @return array<string, list<string>> The names are in lower case. */
    public function headers(): array
    {
        return $this->response->headers;
    }

    public function successful(): bool
    {
        return intdiv($this->response->status, 100) === 2;
    }

    public function redirect(): bool
    {
        return intdiv($this->response->status, 100) === 3;
    }

    public function clientError(): bool
    {
        return intdiv($this->response->status, 100) === 4;
    }

    public function serverError(): bool
    {
        return $this->response->status >= 500;
    }

    public function failed(): bool
    {
        return $this->response->status >= 400;
    }

    public function onError(callable $callback): static
    {
        if ($this->failed()) {
            $callback($this);
        }
        return $this;
    }

    public function toException(): ?RequestException
    {
        return $this->failed() ? new RequestException($this) : null;
    }

    public function throw(?callable $callback = null): static
    {
        $exception = $this->toException();
        if ($exception && $callback) {
            $callback($this, $exception);
        }
        return $exception ? throw $exception : $this;
    }

    public function throwIf(mixed $condition, ?callable $callback = null): static
    {
        return Helpers::value($condition, $this) ? $this->throw($callback) : $this;
    }

    public function throwUnless(mixed $condition): static
    {
        return Helpers::value($condition, $this) ? $this : $this->throw();
    }

    public function offsetExists(mixed $offset): bool
    {
        return isset($this->json()[$offset]);
    }

    public function offsetGet(mixed $offset): mixed
    {
        return $this->json()[$offset];
    }

    public function offsetSet(mixed $offset, mixed $value): void
    {
        throw new \LogicException('a response cannot be changed; copy its data with `json()`');
    }

    public function offsetUnset(mixed $offset): void
    {
        $this->offsetSet($offset, null);
    }
}
