"""Put verdicts into plain words, in English and in Chinese. Commands and the console share this."""
