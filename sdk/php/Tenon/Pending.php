<?php

declare(strict_types=1);

namespace Tenon;

/**
 * An operation that the host has started. All advance while the guest waits for any of them.
 * If nothing waits for one, its failure fails the call.
 *
 * @template T
 */
final class Pending
{
    /** @var array<int, true> The host reports each completion only once. */
    private static array $reported = [];

    /** @var array<int, self> */
    private static array $unawaited = [];

    /** @var array{T}|Error|null */
    private array|Error|null $outcome = null;

    /**
     * @internal
     * @param \Closure(int): T $finish
     * @param bool $isCancellable Whether the host cancels the operation when the call returns, as it does a branch.
     */
    public function __construct(
        private readonly int $task,
        private readonly \Closure $finish,
        bool $isCancellable = false,
    ) {
        if (!$isCancellable) {
            self::$unawaited[$task] = $this;
        }
    }

    /**
     * Waits for the result. After `$timeout` seconds it throws `Timeout`, and cancels nothing.
     *
     * @return T
     */
    public function wait(?float $timeout = null): mixed
    {
        unset(self::$unawaited[$this->task]);
        if ($timeout !== null) {
            self::first([$this], $timeout);
        }
        try {
            $this->outcome ??= [($this->finish)($this->task)];
        } catch (Error $error) {
            $this->outcome = $error;
        }
        return $this->outcome instanceof Error ? throw $this->outcome : $this->outcome[0];
    }

    /**
     * Waits for all, and gives their results under the same keys.
     *
     * @param array<self> $pending
     */
    public static function all(array $pending): array
    {
        self::noteAwaited(...array_values($pending));
        return array_map(static fn (self $each): mixed => $each->wait(), $pending);
    }

    /**
     * The key of the one that completes first. After `$timeout` seconds it throws `Timeout`.
     *
     * @param non-empty-array<self> $pending
     */
    public static function first(array $pending, ?float $timeout = null): int|string
    {
        if (!$pending) {
            throw new \ValueError('there is nothing to wait for');
        }
        self::noteAwaited(...array_values($pending));
        $timer = $timeout === null ? null : Native\sleep((int) ceil(min(max($timeout, 0), 1e12) * 1000));
        while (($key = array_find_key($pending, static fn (self $each): bool => $each->isDone())) === null) {
            $task = Native\next();
            if ($task === $timer) {
                throw new Timeout("there was no result in $timeout seconds");
            }
            self::$reported[$task] = true;
        }
        if ($timer !== null) {
            Native\forget($timer);
        }
        return $key;
    }

    /** @internal Waits, as a call ends, for all that it never waited for. */
    public static function settle(): void
    {
        if (self::$unawaited) {
            self::all(self::$unawaited);
        }
    }

    private static function noteAwaited(self ...$pending): void
    {
        foreach ($pending as $each) {
            unset(self::$unawaited[$each->task]);
        }
    }

    private function isDone(): bool
    {
        return $this->outcome !== null || isset(self::$reported[$this->task]);
    }
}
