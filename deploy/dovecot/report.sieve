require ["copy", "environment", "imapsieve", "variables", "vnd.dovecot.pipe"];

if environment :matches "imap.user" "*" {
  set "user" "${1}";
}

# "imap.mailbox" is where the message went. Throwing spam away does not make it ham.
if environment :is "imap.mailbox" "Junk" {
  pipe :copy "tell" ["spam", "${user}"];
} elsif not environment :matches "imap.mailbox"
    ["*Trash*", "*Deleted*", "*Junk*", "*Spam*", "*删除*", "*垃圾*", "*废件*"] {
  pipe :copy "tell" ["ham", "${user}"];
}
