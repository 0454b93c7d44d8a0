"""Read a Chinese personal name in pinyin.

anyascii gives each character's most frequent reading, and the tables here add those that names
use. A full pinyin dictionary would take more than a third of the daemon's memory.
"""

from itertools import product

from anyascii import anyascii

from filterlib.lookalikes.folding import plain

NAME_CHARS = 4


def _table(entries: str) -> dict[str, list[str]]:
    """Parse entries such as "乐:yue,le"."""
    pairs = (entry.split(":") for entry in entries.split())
    return {plain(characters): readings.split(",") for characters, readings in pairs}


# These replace the usual reading. "ü" is written "u".
_FAMILY_READINGS = _table(
    "曾:zeng 单:shan 解:xie 仇:qiu 区:ou 查:zha,cha 朴:piao,pu 乐:yue,le 翟:zhai,di 覃:qin,tan "
    "缪:miao 盖:ge,gai 召:shao,zhao 种:chong 秘:bi 折:she 繁:po 员:yun 句:gou 黑:he,hei 都:du "
    "柏:bai,bo 薄:bo 卜:bu 沈:shen 长:chang 重:chong 隗:wei,kui 郇:xun,huan 宓:mi,fu 谌:chen,shen "
    "藏:zang 曲:qu 尉:wei,yu 粘:nian 阚:kan 莘:shen,xin 宿:su 那:na 佘:she 乜:nie 祭:zhai "
    "尉迟:yuchi 万俟:moqi 长孙:zhangsun 单于:chanyu 澹台:tantai"
)
# These are added to the usual reading.
_GIVEN_READINGS = _table(
    "乐:le,yue 长:chang 朝:chao,zhao 重:chong,zhong 行:xing,hang 茜:qian,xi 柏:bai,bo 蔚:wei,yu "
    "曾:zeng 传:chuan 莘:shen,xin 晟:sheng,cheng 娜:na,nuo 都:du 藏:zang 彧:yu 珩:heng 地:di "
    "省:sheng,xing 率:shuai 参:shen 单:shan 薄:bo 禅:chan 祢:mi 翟:zhai,di 什:shi 的:di 乾:qian"
)
_TWO_CHARACTER_FAMILIES = frozenset(
    map(
        plain,
        "欧阳 司马 上官 诸葛 东方 皇甫 尉迟 公孙 慕容 司徒 夏侯 令狐 宇文 长孙 南宫 端木 万俟 "
        "单于 澹台 闻人 轩辕 申屠 西门 呼延 赫连 钟离 濮阳 淳于 独孤 司空".split(),
    )
)
# A word that starts with none of these is not read as a name: 网易 is a firm, not a Mr Wang Yi.
_FAMILIES = frozenset(
    plain(
        "王李张刘陈杨黄赵吴周徐孙马朱胡郭何高林罗郑梁谢宋唐许韩冯邓曹彭肖田董袁潘于蒋蔡余杜叶程苏"
        "魏吕丁任姚卢姜崔钟谭陆汪范金石廖贾夏韦付傅方白邹孟熊秦邱江尹薛闫阎段雷侯龙史陶黎贺顾毛郝"
        "龚邵万钱严武戴莫孔向汤常温康施文牛樊葛邢安齐易乔伍庞颜倪庄聂章鲁岳殷詹申欧耿关兰焦俞左柳"
        "甘祝包宁尚符舒阮柯纪梅童凌毕季裴霍涂成苗谷盛翁冉骆蓝路游辛靳管柴蒙鲍华喻祁蒲房滕屈饶牟艾"
        "尤阳时穆农司卓古吉简车项连芦麦褚娄窦戚岑景党宫费冷晏席卫米宗瞿桂全佟应臧闵苟邬边卞姬师和"
        "栾隋商刁沙荣巫寇桑郎甄丛仲虞敖巩明池麻苑迟邝官封谈匡鞠惠荆冀郁胥南班储原栗燕楚鄢劳奚皮粟"
        "冼蔺楼盘满闻位厉伊仝郜海花权强帅屠豆廉禹井祖漆巴丰支卿国狄平计索宣晋相初门云容敬来扈晁芮"
        "普阙浦戈伏鹿邸雍辜羊乌母裘亓修邰赫杭况鲜印逯隆茹诸战慕危玉银亢嵇公哈湛宾戎勾茅利於呼居揭"
        "干但冶斯元束檀衣信展阴昝智幸奉植衡富尧闭由萧赖洪丘钮贝竺滑缑仰郗宦寿糜幺忻裔练荀锺"
    )
)


def split_name(name: str) -> tuple[str, str]:
    """The family name and the given name, of a name in folded Han characters."""
    size = 2 if len(name) > 2 and name[:2] in _TWO_CHARACTER_FAMILIES else 1
    return name[:size], name[size:]


def is_family(family: str) -> bool:
    return family in _FAMILIES or family in _FAMILY_READINGS or family in _TWO_CHARACTER_FAMILIES


def readings(family: str, given: str) -> list[tuple[str, ...]]:
    """Each way to read the name: the family name, then the syllables of the given name."""
    if len(family + given) > NAME_CHARS:
        return []
    families = _FAMILY_READINGS.get(family) or [anyascii(family).lower()]
    syllables = [{anyascii(one).lower(), *_GIVEN_READINGS.get(one, ())} for one in given]
    return list(product(families, *syllables))
