<?php

declare(strict_types=1);

namespace Tenon;

/** A file as a value. One in a result or a state write is stored, and becomes a file entry. */
final class File implements \JsonSerializable
{
    /** @var array<string, string>|null */
    private ?array $entry = null;

    /** Without a `$mimeType`, the host guesses the type from the name. */
    public function __construct(
        public readonly string $content,
        public readonly string $name = '',
        public readonly string $mimeType = '',
    ) {
    }

    /** The file behind an entry that this call was handed, such as one of `attachments` in the state. */
    public static function read(array|self $entry): self
    {
        if ($entry instanceof self) {
            return $entry;
        }
        $file = new self(Native\file_read(Json::encode($entry)), $entry['name'] ?? '', $entry['mime_type'] ?? '');
        $file->entry = $entry;
        return $file;
    }

    /** The content without a UTF-8 byte order mark. */
    public function text(): string
    {
        return str_starts_with($this->content, "\u{FEFF}") ? substr($this->content, 3) : $this->content;
    }

    /** @return resource A copy of the content, for functions such as `fgetcsv`. */
    public function open(): mixed
    {
        $stream = fopen('php://memory', 'r+');
        fwrite($stream, $this->content);
        rewind($stream);
        return $stream;
    }

    /** @return array<string, string> The entry of the file, which is stored the first time. */
    public function entry(): array
    {
        return $this->entry ??= Json::decode(Native\file_store($this->name, $this->mimeType, $this->content));
    }

    public function jsonSerialize(): array
    {
        return $this->entry();
    }
}
