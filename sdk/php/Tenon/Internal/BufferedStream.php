<?php

declare(strict_types=1);

namespace Tenon\Internal;

use Tenon\Error;
use Tenon\Log;

/** What the stream wrappers share: a content that is whole in memory, and PHP's way of failing. */
abstract class BufferedStream
{
    /** @var resource|null PHP sets this. */
    public mixed $context = null;

    protected string $content = '';
    protected int $position = 0;

    public function stream_read(int $count): string|false
    {
        $part = substr($this->content, $this->position, $count);
        $this->position += strlen($part);
        return $part;
    }

    public function stream_eof(): bool
    {
        return $this->position >= strlen($this->content);
    }

    public function stream_tell(): int
    {
        return $this->position;
    }

    public function stream_seek(int $offset, int $whence): bool
    {
        $position = $offset + match ($whence) {
            SEEK_CUR => $this->position,
            SEEK_END => strlen($this->content),
            default => 0,
        };
        $this->position = $position < 0 ? $this->position : $position;
        return $position >= 0;
    }

    /** @return array<string, int> */
    public function stream_stat(): array
    {
        return ['mode' => 0100666, 'size' => strlen($this->content), 'nlink' => 1];
    }

    public function stream_set_option(int $option, int $first, ?int $second): bool
    {
        return true;
    }

    public function stream_cast(int $as): false
    {
        return false;
    }

    /**
     * Fails as PHP's own functions do, with a warning. A refusal of the host's is thrown, so that
     * it keeps its kind. Under `@` it is logged instead, since nothing else would show its remedy.
     */
    protected static function fail(string $what, Error $error): false
    {
        $reason = FileSystem::REASONS[$error->kind] ?? null;
        if ($reason !== null) {
            trigger_error("$what: $reason", E_USER_WARNING);
        } elseif (error_reporting() & E_WARNING) {
            throw $error;
        } else {
            Log::warning($error->getMessage());
        }
        return false;
    }
}
