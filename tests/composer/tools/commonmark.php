<?php

return (string) (new League\CommonMark\GithubFlavoredMarkdownConverter())->convert("# Hi\n\n~~old~~ *new*");
