<?php

namespace Illuminate\Http\Client;

/** Collects the requests of `Http::pool`, which are all under way before the first is awaited. */
class Pool
{
    /** @var array<string|int, PendingRequest> */
    private array $requests = [];

    public function as(string|int $key): PendingRequest
    {
        return $this->requests[$key] = new PendingRequest(isPooled: true);
    }

    public function __call(string $method, array $arguments): mixed
    {
        return ($this->requests[] = new PendingRequest(isPooled: true))->$method(...$arguments);
    }

    /** A request that fails gives its exception in place of a response. */
    public function responses(): array
    {
        return array_map(function (PendingRequest $request): Response|HttpClientException {
            try {
                return $request->wait();
            } catch (HttpClientException $exception) {
                return $exception;
            }
        }, $this->requests);
    }
}
