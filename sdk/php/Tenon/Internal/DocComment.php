<?php

declare(strict_types=1);

namespace Tenon\Internal;

/** The description and the `@param` tags of a doc comment. */
final class DocComment
{
    public readonly string $description;

    /** @var array<string, array{type: string, description: string}> */
    public readonly array $parameters;

    public function __construct(string|false $comment)
    {
        $text = preg_replace(['~^/\*\*|\*/$~', '/^[ \t]*\*? ?|\r/m'], '', (string) $comment);
        $sections = preg_split('/^\s*(?=@)/m', $text);
        $this->description = trim($sections[0]);
        $parameters = [];
        foreach ($sections as $section) {
            if (preg_match('/^@param\s+([^$]*)\$(\w+)(.*)/s', $section, $tag)) {
                $description = trim(preg_replace('/\s*\n\s*/', ' ', $tag[3]));
                $parameters[$tag[2]] = ['type' => trim($tag[1]), 'description' => $description];
            }
        }
        $this->parameters = $parameters;
    }
}
