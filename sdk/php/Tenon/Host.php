<?php

declare(strict_types=1);

namespace Tenon;

/** Asking a person, a model, a tool or a branch. Each has a `start` twin, so that several can overlap. */
final class Host
{
    /** Pauses the run until a person answers. The call then runs again from its start. */
    public static function ask(string $prompt): string
    {
        return self::startAsk($prompt)->wait();
    }

    /**
     * Calls a model, under the `model` grant: `Host::model('Say hello', max_tokens: 20)`.
     *
     * @param array<string, mixed>|string $request A prompt, or the fields of a request.
     */
    public static function model(array|string $request = [], mixed ...$fields): mixed
    {
        return self::startModel($request, ...$fields)->wait();
    }

    /** Calls a tool, or `workflow:NAME`, that the `tools` grant lists. */
    public static function tool(string $name, array|object $input = []): mixed
    {
        return self::startTool($name, $input)->wait();
    }

    /** In a node, runs the branch behind `$handle` on a private copy of the state, with `$state` over it. */
    public static function branch(string $handle, array|object $state = []): mixed
    {
        return self::startBranch($handle, $state)->wait();
    }

    /** Signs data with the key of a connection that the `sign` grant lists, and returns the raw bytes. */
    public static function sign(string $connection, string $data): string
    {
        return Native\sign($connection, $data);
    }

    /** @return Pending<string> */
    public static function startAsk(string $prompt): Pending
    {
        return self::pending(Native\ask($prompt));
    }

    /** @return Pending<mixed> */
    public static function startModel(array|string $request = [], mixed ...$fields): Pending
    {
        $given = is_string($request) ? ['prompt' => $request] : $request;
        return self::pending(Native\model(Json::encodeObject([...$given, ...$fields])));
    }

    /** @return Pending<mixed> */
    public static function startTool(string $name, array|object $input = []): Pending
    {
        return self::pending(Native\tool($name, Json::encodeObject($input)));
    }

    /**
     * A branch that is still open when the node returns is cancelled.
     *
     * @return Pending<mixed>
     */
    public static function startBranch(string $handle, array|object $state = []): Pending
    {
        return self::pending(Native\branch($handle, Json::encodeObject($state)), isCancellable: true);
    }

    private static function pending(int $task, bool $isCancellable = false): Pending
    {
        return new Pending($task, static fn (int $task): mixed => Json::decode(Native\finish($task)), $isCancellable);
    }
}
