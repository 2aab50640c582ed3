<?php

// Runs one section of a .phpt test as PHP's command line would run a script. It leaves the script no variable.

// Freeing an object of Tenon's would give its id to the script's first object.
define('TENON_OBJECTS', [set_error_handler(null), $context]);
restore_error_handler();
restore_error_handler();
foreach ($input['files'] as $path => $content) {
    Tenon\Internal\Sources::$files[$path] = base64_decode($content);
}
$known = ini_get_all();
$settings = array_intersect_key(parse_ini_string(base64_decode($input['ini'])), $known);
error_reporting(0);
foreach ($settings as $name => $value) {
    if (!($known[$name]['access'] & INI_USER) && ($known[$name]['local_value'] ?: '0') !== ($value ?: '0')) {
        return 'a start-up setting';
    }
    if ($name !== 'error_reporting' && $known[$name]['local_value'] !== $value) {
        ini_set($name, $value);
    }
}
error_reporting((int) $settings['error_reporting']);
error_clear_last();
$_ENV['script'] = $input['script'];
unset($context, $input, $path, $content, $name, $value, $known, $settings);
Tenon\Native\load(Tenon\Internal\Sources::$files[$_ENV['script']], array_pop($_ENV));
return 'ran';
